package scull.job.check;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import java.nio.file.Files;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Predicate;
import scull.ir.Program;
import scull.ir.analysis.Admission;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Level;
import scull.ir.diagnostic.ScullException;
import scull.job.manifest.StoredJob;
import scull.serialization.program.ProgramFiles;
import scull.verify.step.Programs;

/** The files of a job, on disk or in memory. Each program is decoded once. */
final class JobFiles {
  static final DiagnosticType DAMAGED =
      DiagnosticType.error("damaged-job", "%s", "transpile the model again");

  private final Function<String, Optional<byte[]>> content;
  private final Predicate<String> exists;
  private final Map<String, Program> programs;
  private final Diagnostics warnings = new Diagnostics();

  private JobFiles(
      Function<String, Optional<byte[]>> content,
      Predicate<String> exists,
      Map<String, Program> decoded) {
    this.content = content;
    this.exists = exists;
    this.programs = new HashMap<>(decoded);
  }

  static JobFiles in(StoredJob job) {
    Predicate<String> exists =
        path -> job.replaced().containsKey(path) || Files.isRegularFile(job.folder().resolve(path));
    return new JobFiles(
        path -> Optional.of(path).filter(exists).map(found -> job.bytes(found).toByteArray()),
        exists,
        Map.of());
  }

  static JobFiles of(Map<String, ByteString> files, Map<String, Program> decoded) {
    return new JobFiles(
        path -> Optional.ofNullable(files.get(path)).map(ByteString::toByteArray),
        files::containsKey,
        decoded);
  }

  /** Of the programs that were decoded here. */
  Diagnostics warnings() {
    return warnings;
  }

  void require(String path) {
    if (!exists.test(path)) {
      throw new ScullException(DAMAGED.with("the job lacks its file " + path));
    }
  }

  byte[] bytes(String path) {
    require(path);
    return content.apply(path).orElseThrow();
  }

  String text(String path) {
    return new String(bytes(path), UTF_8);
  }

  Program program(String path) {
    return programs.computeIfAbsent(
        path, unused -> wellFormed(ProgramFiles.fromBytes(bytes(path), path), path, warnings));
  }

  Programs programs(String folder) {
    return Programs.in(folder, program(folder + "/main.pb"), program(folder + "/startup.pb"));
  }

  static Program wellFormed(Program program, String path, Diagnostics warnings) {
    List<Diagnostic> faults =
        Admission.check(program).stream()
            .map(
                fault ->
                    fault.at(fault.location().isEmpty() ? path : path + ", " + fault.location()))
            .toList();
    if (faults.stream().anyMatch(fault -> fault.level() == Level.ERROR)) {
      throw new ScullException(faults);
    }
    faults.forEach(warnings::report);
    return program;
  }
}
