package scull.report.diff;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Sets;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeSet;
import scull.ir.Program;
import scull.ir.analysis.Admission;
import scull.ir.diagnostic.Diagnostics;
import scull.job.Sources;
import scull.job.input.UserProgram;
import scull.job.manifest.Manifests;
import scull.job.runtime.GivenValues;

/** How B differs from A, apart from order that has no meaning. It takes near-linear time. */
public record Diff(ImmutableList<Change> changes) {
  private static final String MAIN = "main";
  private static final String STARTUP = "startup";
  private static final String MODEL_FACTS = "model.json";

  public static Diff of(Program before, Program after) {
    return new Diff(ImmutableList.copyOf(ProgramDiff.of("", before, after)));
  }

  /**
   * Each side is a program in any format, a model folder or a job folder. Against anything but a
   * job, a job stands for its trainer; against a lone program, a folder stands for its main
   * program.
   */
  public static Diff of(Path before, Path after) {
    return of(before, after, new Diagnostics());
  }

  /** Like {@link #of(Path, Path)}, with warnings of damaged programs. */
  public static Diff of(Path before, Path after, Diagnostics diagnostics) {
    if (Manifests.isJob(before) && Manifests.isJob(after)) {
      return of(jobFiles(before), jobFiles(after), diagnostics);
    }
    if (!Files.isDirectory(before) || !Files.isDirectory(after)) {
      return of(read(main(before), diagnostics), read(main(after), diagnostics));
    }
    boolean bothModels = !Manifests.isJob(before) && !Manifests.isJob(after);
    return of(modelFiles(before, bothModels), modelFiles(after, bothModels), diagnostics);
  }

  public boolean isEmpty() {
    return changes.isEmpty();
  }

  private static Diff of(
      Map<String, Path> before, Map<String, Path> after, Diagnostics diagnostics) {
    ImmutableList.Builder<Change> changes = ImmutableList.builder();
    for (String name : new TreeSet<>(Sets.union(before.keySet(), after.keySet()))) {
      Path a = before.get(name);
      Path b = after.get(name);
      boolean isTensor = GivenValues.holds(name) && !name.endsWith(".json");
      if (a == null || b == null || (isTensor && !haveSameBytes(a, b))) {
        changes.add(
            Change.of(
                name,
                Change.Subject.FILE,
                name,
                Optional.ofNullable(a).map(Path::toString),
                Optional.ofNullable(b).map(Path::toString),
                ImmutableList.of()));
      } else if (name.endsWith(".json") || name.endsWith(".pbtxt")) {
        changes.addAll(settings(name, Settings.read(a), Settings.read(b)));
      } else if (!isTensor) {
        changes.addAll(ProgramDiff.of(name, read(a, diagnostics), read(b, diagnostics)));
      }
    }
    return new Diff(changes.build());
  }

  /** One that cannot be read counts as changed. */
  private static boolean haveSameBytes(Path a, Path b) {
    try {
      return Files.mismatch(a, b) < 0;
    } catch (IOException unreadable) {
      return false;
    }
  }

  private static List<Change> settings(String file, Map<String, String> a, Map<String, String> b) {
    return Sets.union(a.keySet(), b.keySet()).stream()
        .filter(path -> !Objects.equals(a.get(path), b.get(path)))
        .map(
            path ->
                Change.of(
                    file,
                    Change.Subject.SETTING,
                    path,
                    Optional.ofNullable(a.get(path)),
                    Optional.ofNullable(b.get(path)),
                    ImmutableList.of()))
        .toList();
  }

  private static Program read(Path file, Diagnostics diagnostics) {
    Program program = UserProgram.read(file, diagnostics).program();
    Admission.warnOfDamage(program, file.toString(), diagnostics);
    return program;
  }

  private static Path main(Path path) {
    return Files.isDirectory(path) ? Sources.require(programsIn(path), MAIN) : path;
  }

  private static Path programsIn(Path folder) {
    if (!Manifests.isJob(folder)) {
      return folder;
    }
    return folder.resolve(Manifests.job(folder).firstRole());
  }

  private static Map<String, Path> modelFiles(Path folder, boolean withFacts) {
    Path programs = programsIn(folder);
    Map<String, Path> files = new HashMap<>();
    files.put(MAIN, Sources.require(programs, MAIN));
    files.put(STARTUP, Sources.require(programs, STARTUP));
    if (withFacts && Files.exists(folder.resolve(MODEL_FACTS))) {
      files.put(MODEL_FACTS, folder.resolve(MODEL_FACTS));
    }
    return files;
  }

  /** Those that the job lists and still has. Logs and the like are no part of it. */
  private static Map<String, Path> jobFiles(Path folder) {
    Map<String, Path> files = new HashMap<>();
    Manifests.job(folder).common().files().forEach(name -> files.put(name, folder.resolve(name)));
    files.values().removeIf(Files::notExists);
    return files;
  }
}
