package scull.job.serve;

import static com.google.common.collect.ImmutableSet.toImmutableSet;
import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import scull.ir.Var;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.UsageException;
import scull.job.manifest.ModelEntry;
import scull.job.manifest.StoredJob;
import scull.plan.model.Source;

/**
 * One of a job's programs, as the user wrote it.
 *
 * @param entry what job.json says of it
 */
record JobInput(int index, Source source, ModelEntry entry) {
  static final DiagnosticType NO_PROGRAM =
      DiagnosticType.error(
          "unknown-program", "job %s has no program \"%s\"", "its programs are %3$s");
  static final DiagnosticType CHOSEN =
      DiagnosticType.notice(
          "program-chosen",
          "several programs of the job have these variables, and \"%s\" is used",
          "choose with --program, from %2$s");

  /** The named program, or else the first that has all these variables. */
  static JobInput choose(
      StoredJob job, Optional<String> name, List<String> fetches, Diagnostics diagnostics) {
    List<ModelEntry> entries = job.manifest().models();
    List<String> names = entries.stream().map(ModelEntry::program).toList();
    List<JobInput> candidates =
        IntStream.range(0, entries.size())
            .filter(index -> name.map(names.get(index)::equals).orElse(true))
            .mapToObj(index -> new JobInput(index, job.source(index), entries.get(index)))
            .toList();
    if (candidates.isEmpty()) {
      throw new UsageException(
          NO_PROGRAM.with(job.folder(), name.orElse(""), String.join(", ", names)));
    }
    List<JobInput> fitting =
        candidates.stream().filter(input -> declared(input.source()).containsAll(fetches)).toList();
    if (fitting.size() > 1) {
      diagnostics.report(
          CHOSEN.with(
              fitting.get(0).source().name(),
              fitting.stream().map(input -> input.source().name()).collect(joining(", "))));
    }
    return (fitting.isEmpty() ? candidates : fitting).get(0);
  }

  private static Set<String> declared(Source source) {
    return source.main().root().vars().stream().map(Var::name).collect(toImmutableSet());
  }
}
