package scull.job.manifest;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.ImmutableList;
import java.nio.file.Path;
import java.util.Optional;
import scull.ir.Program;
import scull.ir.diagnostic.UsageException;
import scull.plan.model.Source;
import scull.plan.spec.Mode;
import scull.serialization.files.InputFiles;
import scull.serialization.program.ProgramFiles;

/** A job folder, as its files are now. */
public record StoredJob(Path folder, JobManifest manifest) {
  public static StoredJob read(Path folder) {
    return new StoredJob(folder, Manifests.job(folder));
  }

  /** A file by its path in the job. */
  public Program program(String path) {
    return ProgramFiles.read(folder.resolve(path));
  }

  /** The main program of one of its subfolders. */
  public Program main(String subfolder) {
    return program(subfolder + "/main.pb");
  }

  /** One of the job's programs, as the user wrote it. */
  public Source source(int program) {
    ModelEntry model = manifest.models().get(program);
    String input = manifest.input(program);
    return new Source(
        model.program(),
        main(input),
        program(input + "/startup.pb"),
        Optional.empty(),
        model.feedNames(),
        ImmutableList.of(),
        Optional.empty());
  }

  public String text(String path) {
    return new String(InputFiles.readDescription(folder.resolve(path)), UTF_8);
  }

  public int servers() {
    return manifest.common().servers();
  }

  public int trainers() {
    return manifest.common().trainers();
  }

  public boolean isMode(Mode mode) {
    return manifest.common().mode() == mode;
  }

  public UsageException damaged(String problem) {
    return Manifests.damagedJob(folder, problem);
  }
}
