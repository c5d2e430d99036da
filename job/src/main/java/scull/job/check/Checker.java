package scull.job.check;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import com.google.protobuf.ByteString;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import scull.ir.Program;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.diagnostic.UsageException;
import scull.job.input.UserProgram;
import scull.job.manifest.JobManifest;
import scull.job.manifest.Manifests;
import scull.job.manifest.StoredJob;
import scull.verify.classic.ClassicCheck;
import scull.verify.step.Programs;
import scull.verify.step.Report;
import scull.verify.tables.ProgramCheck;
import scull.verify.tables.TablesCheck;

/** Checks jobs and lone programs, from their files alone. */
public final class Checker {
  static final DiagnosticType NOTHING =
      DiagnosticType.error(
          "nothing-to-check",
          "%s holds neither job.json nor main.pb",
          "name a job folder, a model folder or a program");

  private Checker() {}

  /** Reads a job that is to be judged. */
  public static StoredJob open(Path folder) {
    return faultIfDamaged(() -> StoredJob.read(folder));
  }

  /**
   * Judges a job folder as it is now.
   *
   * @throws ScullException if a file is missing or malformed
   */
  public static Report job(StoredJob job) {
    JobFiles files = JobFiles.in(job);
    JobManifest manifest = job.manifest();
    Report report = check(files, manifest);
    // The rules read only the programs of a training step.
    manifest.common().files().stream().filter(name -> name.endsWith(".pb")).forEach(files::program);
    return with(report, files.warnings());
  }

  /**
   * Judges a job that is not written yet.
   *
   * @param decoded programs that are known to be the content of these files, to save time
   */
  public static Report job(Map<String, ByteString> files, Map<String, Program> decoded) {
    JobFiles held = JobFiles.of(files, decoded);
    return check(
        held, faultIfDamaged(() -> Manifests.job(Path.of(""), held.bytes(Manifests.JOB_FILE))));
  }

  /** Judges a program by itself, or also against the program that it was made from. */
  public static Report program(Path program, Optional<Path> input) {
    Diagnostics warnings = new Diagnostics();
    Programs rewritten = read(program, warnings);
    if (input.isEmpty()) {
      return with(ProgramCheck.check(rewritten), warnings);
    }
    return with(ProgramCheck.check(rewritten, read(input.get(), warnings)), warnings);
  }

  private static Report with(Report report, Diagnostics warnings) {
    return new Report(
        report.faults(),
        report.answer(),
        report.compared(),
        ImmutableList.copyOf(Iterables.concat(warnings.all(), report.diagnostics())));
  }

  private static Report check(JobFiles files, JobManifest manifest) {
    manifest.common().files().forEach(files::require);
    JobReader reader = new JobReader(files, manifest.common());
    return manifest instanceof JobManifest.Tables tables
        ? TablesCheck.check(reader.tables(tables))
        : ClassicCheck.check(reader.classic((JobManifest.Classic) manifest));
  }

  /** To other commands damage is wrong input. To this one it is a finding. */
  private static <T> T faultIfDamaged(Supplier<T> reading) {
    try {
      return reading.get();
    } catch (UsageException e) {
      throw Manifests.isDamage(e) ? new ScullException(e.diagnostics()) : e;
    }
  }

  /** A folder's two programs, or a file with the startup program that lies beside it. */
  private static Programs read(Path path, Diagnostics warnings) {
    boolean isFolder = Files.isDirectory(path);
    Path main =
        isFolder
            ? UserProgram.find(path, "main")
                .orElseThrow(() -> new UsageException(NOTHING.with(path)))
            : path;
    Optional<Path> startup = isFolder ? UserProgram.find(path, "startup") : startupBeside(main);
    Function<Path, Program> read =
        file ->
            JobFiles.wellFormed(
                UserProgram.read(file, warnings).program(), file.toString(), warnings);
    return new Programs(
        main.toString(),
        read.apply(main),
        startup.orElse(main).toString(),
        startup.map(read).orElseGet(Program::empty));
  }

  /** Any "main" in the name may be the one, as in domain_main.pb. */
  private static Optional<Path> startupBeside(Path main) {
    String name = String.valueOf(main.getFileName());
    return Pattern.compile("main")
        .matcher(name)
        .results()
        .map(
            word ->
                main.resolveSibling(
                    name.substring(0, word.start()) + "startup" + name.substring(word.end())))
        .filter(Files::isRegularFile)
        .findFirst();
  }
}
