package scull.job.manifest;

import com.google.common.collect.ImmutableMap;
import com.google.protobuf.ByteString;
import java.nio.file.Path;
import java.util.Optional;
import scull.ir.Program;
import scull.ir.diagnostic.UsageException;
import scull.plan.model.Source;
import scull.plan.spec.Mode;
import scull.serialization.files.InputFiles;
import scull.serialization.program.ProgramFiles;

/**
 * A job folder, as its files are now.
 *
 * @param replaced by path, content that stands in the place of the folder's
 */
public record StoredJob(
    Path folder, JobManifest manifest, ImmutableMap<String, ByteString> replaced) {
  public static StoredJob read(Path folder) {
    return new StoredJob(folder, Manifests.job(folder), ImmutableMap.of());
  }

  public StoredJob with(JobManifest other) {
    return new StoredJob(folder, other, replaced).with(Manifests.JOB_FILE, Manifests.encode(other));
  }

  /** With other content in one of its files. */
  public StoredJob with(String path, ByteString content) {
    return new StoredJob(
        folder,
        manifest,
        ImmutableMap.<String, ByteString>builder()
            .putAll(replaced)
            .put(path, content)
            .buildKeepingLast());
  }

  /** A file by its path in the job. */
  public ByteString bytes(String path) {
    ByteString content = replaced.get(path);
    Path file = folder.resolve(path);
    return content != null
        ? content
        : ByteString.copyFrom(
            path.endsWith(".pb")
                ? InputFiles.read(file, head -> {})
                : InputFiles.readDescription(file));
  }

  public Program program(String path) {
    ByteString content = replaced.get(path);
    return content != null
        ? ProgramFiles.fromBytes(content.toByteArray(), path)
        : ProgramFiles.read(folder.resolve(path));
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
        model.fetches(),
        Optional.empty());
  }

  public String text(String path) {
    return bytes(path).toStringUtf8();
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
