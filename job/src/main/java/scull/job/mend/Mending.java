package scull.job.mend;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import com.google.common.collect.LinkedHashMultimap;
import com.google.common.collect.Maps;
import com.google.common.collect.SetMultimap;
import com.google.common.collect.Sets;
import com.google.common.io.ByteSource;
import com.google.common.io.MoreFiles;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Level;
import scull.ir.diagnostic.ScullException;
import scull.ir.diagnostic.Wording;
import scull.job.Job;
import scull.job.JobFolder;
import scull.job.check.Checker;
import scull.job.manifest.JobManifest;
import scull.job.manifest.ModelEntry;
import scull.job.manifest.StoredJob;
import scull.job.manifest.VerdictEntry;
import scull.job.runtime.GivenValues;
import scull.plan.Verdict;
import scull.plan.facts.Deviation;
import scull.plan.metric.Metric;
import scull.plan.spec.Mode;
import scull.verify.step.Report;

/**
 * A stored job as this Scull runs, checks and explains it. Its folder is never changed.
 *
 * <p>A job from before Scull recorded who wrote it is transpiled anew from its input. If that shows
 * a fault in its programs, the new ones take their place. If not, only its verdicts and its metrics
 * are renewed.
 *
 * @param diagnostics what was mended, or could not be
 */
public record Mending(StoredJob job, ImmutableList<Diagnostic> diagnostics) {
  private static final DiagnosticType MENDED =
      DiagnosticType.notice(
          "mended-job",
          "an earlier Scull wrote this job, and %s; it is mended from its input, and its folder is left as it is",
          "scull mend writes the mended job to a folder");
  private static final DiagnosticType LESS_EXACT =
      DiagnosticType.warning(
          "verdict-changed",
          "the Scull that wrote this job missed a difference in %s: %s",
          "scull explain shows the verdicts as they are now");
  private static final DiagnosticType EDITS_LOST =
      DiagnosticType.warning(
          "edits-lost",
          "the mended job lacks what a custom pass did to ops of the types %s",
          "transpile the model again with your passes");
  private static final DiagnosticType UNMENDED =
      DiagnosticType.warning(
          "unmended-job",
          "an earlier Scull wrote this job, and any fault of that Scull remains, since this one cannot transpile it anew: %s",
          "transpile the model again");

  /**
   * @throws ScullException if the job can neither be mended nor run as it is
   */
  public static Mending of(StoredJob stored) {
    if (stored.manifest().common().writtenBy().isPresent()) {
      return new Mending(stored, ImmutableList.of());
    }
    Remake remake;
    try {
      remake = new Remake(stored);
    } catch (ScullException refusal) {
      Diagnostic cause =
          refusal.diagnostics().stream()
              .filter(each -> each.level() == Level.ERROR)
              .findFirst()
              .orElseThrow();
      Diagnostic unmended = UNMENDED.with(cause.message()).at(cause.location());
      if (stored.isMode(Mode.GEO)) {
        throw new ScullException(unmended.withLevel(Level.ERROR));
      }
      return new Mending(stored, ImmutableList.of(unmended));
    }
    Diagnostics diagnostics = new Diagnostics();
    StoredJob today = remake.plain();
    StoredJob mended = stored;
    Optional<String> fault = fault(stored, today, remake);
    if (fault.isPresent()) {
      diagnostics.report(MENDED.with(fault.get()));
      Job edited = remake.edited();
      Set<String> lost = remake.lostIn(edited);
      if (!lost.isEmpty()) {
        diagnostics.report(EDITS_LOST.with(Wording.list(lost)));
      }
      mended = remake.asStored(edited);
    } else {
      mended = measuredAs(today, stored);
    }
    List<VerdictEntry> verdicts = verdicts(stored.manifest(), today.manifest(), diagnostics);
    JobManifest manifest = mended.manifest();
    return new Mending(
        mended.with(manifest.with(manifest.common().withVerdicts(verdicts))), diagnostics.all());
  }

  /**
   * Judges the job that would run.
   *
   * @throws ScullException if a file is missing or malformed
   */
  public static Report check(Path folder) {
    Mending mending = of(Checker.open(folder));
    Report report = Checker.job(mending.job());
    return new Report(
        report.faults(),
        report.answer(),
        report.compared(),
        ImmutableList.copyOf(Iterables.concat(mending.diagnostics(), report.diagnostics())));
  }

  /** Writes the job as {@link Job#write} does. */
  public void write(Path folder) {
    Set<String> files = new LinkedHashSet<>(job.manifest().common().files());
    Map<String, ByteSource> values =
        Maps.toMap(
            Sets.filter(files, GivenValues::holds),
            file -> MoreFiles.asByteSource(job.folder().resolve(file)));
    files.removeAll(values.keySet());
    JobFolder.write(folder, Maps.toMap(files, job::bytes), values);
  }

  /** An evaluation program is replaced only if it lacks something that a metric reads. */
  private static StoredJob measuredAs(StoredJob today, StoredJob stored) {
    StoredJob job = stored.with(stored.manifest().withMetricsOf(today.manifest()));
    List<String> paths =
        job.manifest().common().files().stream().filter(path -> path.endsWith("/eval.pb")).toList();
    for (String path :
        Sets.intersection(Set.copyOf(paths), Set.copyOf(today.manifest().common().files()))) {
      Dataflow own = Dataflow.of(stored.program(path));
      Dataflow needed = Dataflow.of(today.program(path));
      if (job.manifest().models().stream()
          .flatMap(model -> model.metrics().stream().flatMap(Metric::variables))
          .anyMatch(name -> own.writers(name).isEmpty() && !needed.writers(name).isEmpty())) {
        job = job.with(path, today.bytes(path));
      }
    }
    return job;
  }

  private static Optional<String> fault(StoredJob stored, StoredJob today, Remake remake) {
    if (stored.isMode(Mode.GEO)) {
      return Optional.of("its geo exchange loses updates");
    }
    Function<StoredJob, List<Boolean>> sums =
        job -> job.manifest().models().stream().map(ModelEntry::lossSums).toList();
    if (!sums.apply(stored).equals(sums.apply(today))) {
      return Optional.of("took a mean over the batch for a sum, or a sum for a mean");
    }
    return remake.lackingOps().isEmpty()
        ? Optional.empty()
        : Optional.of("it lacks ops that a fix has added since");
  }

  /**
   * A verdict keeps its words where it still holds, since the new ones would blame a job.yaml that
   * the user never wrote.
   */
  private static List<VerdictEntry> verdicts(
      JobManifest stored, JobManifest today, Diagnostics diagnostics) {
    Map<String, VerdictEntry> earlier = new HashMap<>();
    stored.common().verdicts().forEach(verdict -> earlier.put(verdict.parameter(), verdict));
    SetMultimap<String, String> missed = LinkedHashMultimap.create();
    List<VerdictEntry> verdicts = new ArrayList<>();
    for (VerdictEntry now : today.common().verdicts()) {
      VerdictEntry old = earlier.getOrDefault(now.parameter(), now);
      Map<String, Deviation> differences = new LinkedHashMap<>();
      for (int i = 0; i < now.deviations().size(); i++) {
        Deviation deviation = now.deviations().get(i);
        String sentence = now.differences().get(i);
        Optional<String> known = sentenceOf(old, deviation::equals);
        differences.put(known.orElse(sentence), deviation);
        if (known.isEmpty()
            && sentenceOf(old, each -> each.kind() == Deviation.Kind.UNNAMED).isEmpty()) {
          missed.put(sentence, now.parameter());
        }
      }
      // A Python scheduler, and an entry that the classic runtime ignores, leave no other trace.
      for (Deviation.Kind kind : List.of(Deviation.Kind.SCHEDULE, Deviation.Kind.ENTRY_IGNORED)) {
        sentenceOf(old, each -> each.kind() == kind)
            .ifPresent(sentence -> differences.putIfAbsent(sentence, Deviation.of(kind)));
      }
      verdicts.add(
          new VerdictEntry(
              now.parameter(),
              now.home(),
              stored instanceof JobManifest.Classic ? now.reason() : old.reason(),
              differences.isEmpty() ? Verdict.Fidelity.EXACT : Verdict.Fidelity.APPROXIMATE,
              List.copyOf(differences.keySet()),
              List.copyOf(differences.values())));
    }
    missed
        .asMap()
        .forEach(
            (sentence, names) ->
                diagnostics.report(LESS_EXACT.with(Wording.list(names), sentence)));
    return verdicts;
  }

  private static Optional<String> sentenceOf(VerdictEntry verdict, Predicate<Deviation> wanted) {
    int index = Iterables.indexOf(verdict.deviations(), wanted::test);
    return index < 0 ? Optional.empty() : verdict.differences().stream().skip(index).findFirst();
  }
}
