package scull.job.serve;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static com.google.common.collect.ImmutableSet.toImmutableSet;
import static java.util.stream.Collectors.joining;

import com.google.common.collect.ImmutableList;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import scull.ir.Var;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.UsageException;
import scull.job.json.Fields;
import scull.job.json.JobCounts;
import scull.job.tables.Manifest;
import scull.plan.model.Source;
import scull.plan.spec.RuntimeKind;
import scull.serialization.files.InnerPaths;
import scull.serialization.program.ProgramFiles;

/** A job folder of either runtime, as serving needs it. */
record SavedJob(Path folder, Fields manifest) {
  static final DiagnosticType NO_PROGRAM =
      DiagnosticType.error(
          "unknown-program", "job %s has no program \"%s\"", "its programs are %3$s");
  static final DiagnosticType CHOSEN =
      DiagnosticType.notice(
          "program-chosen",
          "several programs of the job have these variables, and \"%s\" is used",
          "choose with --program, from %2$s");

  /**
   * One of the job's programs, as the user wrote it.
   *
   * @param entry what job.json says of it
   */
  record Input(int index, Source source, Fields entry) {}

  static SavedJob read(Path folder) {
    Fields manifest =
        SavedManifests.ofFolder(
            folder.resolve(Manifest.FILE), "job", Manifest.VERSION, "scull transpile");
    JobCounts.requireWithinLimits(manifest.values(), manifest.file());
    return new SavedJob(folder, manifest);
  }

  /** A classic job's servers run programs, and have no tables to describe. */
  boolean hasTables() {
    return manifest.text("runtime").equals(RuntimeKind.TABLES.label());
  }

  /** The named program, or else the first that has all these variables. */
  Input input(Optional<String> name, List<String> fetches, Diagnostics diagnostics) {
    List<Fields> entries = hasTables() ? manifest.objects("roles") : List.of(manifest);
    List<String> names = entries.stream().map(entry -> entry.text("program")).toList();
    List<Input> candidates =
        IntStream.range(0, entries.size())
            .filter(index -> name.map(names.get(index)::equals).orElse(true))
            .mapToObj(index -> new Input(index, source(entries.get(index)), entries.get(index)))
            .toList();
    if (candidates.isEmpty()) {
      throw new UsageException(NO_PROGRAM.with(folder, name.orElse(""), String.join(", ", names)));
    }
    List<Input> fitting =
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

  private Source source(Fields entry) {
    String name = hasTables() ? entry.text("input") : "input";
    if (!InnerPaths.staysInside(name)) {
      throw entry.wrong("input", "a folder inside the job");
    }
    Path input = folder.resolve(name);
    return new Source(
        entry.text("program"),
        ProgramFiles.read(input.resolve("main.pb")),
        ProgramFiles.read(input.resolve("startup.pb")),
        Optional.empty(),
        entry.objects("feeds").stream().map(feed -> feed.text("name")).collect(toImmutableList()),
        ImmutableList.of(),
        Optional.empty());
  }
}
