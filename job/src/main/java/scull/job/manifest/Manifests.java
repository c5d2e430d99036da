package scull.job.manifest;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static scull.job.json.Json.object;

import com.google.common.collect.ImmutableList;
import com.google.common.hash.Hashing;
import com.google.protobuf.ByteString;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;
import scull.ir.diagnostic.UsageException;
import scull.job.json.Fields;
import scull.job.json.Json;
import scull.plan.spec.RuntimeKind;
import scull.serialization.files.InnerPaths;
import scull.serialization.files.InputFiles;

/**
 * Reads and writes job.json, and reads checkpoint.json. It holds them to their versions, to the
 * limits, and to paths inside their own folders. docs/job-format.md describes every key.
 */
public final class Manifests {
  public static final String JOB_FILE = "job.json";
  public static final String CHECKPOINT_FILE = "checkpoint.json";

  private static final DiagnosticType DAMAGED_JOB =
      DiagnosticType.error(
          "damaged-job", "%s is damaged: %s", "copy the job again, or transpile the model again");
  private static final DiagnosticType DAMAGED_CHECKPOINT =
      DiagnosticType.error(
          "damaged-checkpoint", "%s is damaged: %s", "copy it again, or take an earlier one");
  private static final DiagnosticType NOT_A_JOB =
      DiagnosticType.error(
          "not-a-job",
          "%s is not a job folder: %s",
          "name a folder that \"scull transpile\" wrote");
  private static final DiagnosticType NOT_A_CHECKPOINT =
      DiagnosticType.error(
          "not-a-checkpoint",
          "%s is not a checkpoint: %s",
          "name a folder that \"scull run --save\" wrote");
  private static final DiagnosticType OTHER_VERSION =
      DiagnosticType.error(
          "format-version",
          "%s has format version %d, and this Scull reads up to version %d",
          "upgrade Scull");

  private record Format(
      String name, String file, int version, DiagnosticType foreign, DiagnosticType damaged) {}

  private static final Format JOB = new Format("scull-job", JOB_FILE, 2, NOT_A_JOB, DAMAGED_JOB);
  private static final Format CHECKPOINT =
      new Format("scull-checkpoint", CHECKPOINT_FILE, 1, NOT_A_CHECKPOINT, DAMAGED_CHECKPOINT);

  private Manifests() {}

  public static boolean isJob(Path folder) {
    return Files.exists(folder.resolve(JOB_FILE));
  }

  /**
   * A job of any version up to this Scull's.
   *
   * @throws UsageException if the folder holds none, or a damaged one
   */
  public static JobManifest job(Path folder) {
    return job(folder, content(folder, JOB));
  }

  /** Like {@link #job(Path)}, from the content of its job.json. */
  public static JobManifest job(Path folder, byte[] content) {
    Fields stored = open(folder, content, JOB);
    Fields fields = stored.integer("format_version") == 1 ? Version1.upgrade(stored) : stored;
    return switch (fields.constant("runtime", RuntimeKind.class)) {
      case TABLES -> JobManifest.Tables.read(fields);
      case CLASSIC -> JobManifest.Classic.read(fields);
    };
  }

  /**
   * What a job of any version, even a later one, lists as its own. Empty if the folder has none.
   */
  public static ImmutableList<String> filesOfAnyJob(Path folder) {
    try {
      Map<String, Object> job = Json.read(folder.resolve(JOB_FILE));
      return JOB.name().equals(job.get("format"))
          ? Json.strings(job.get("files"))
          : ImmutableList.of();
    } catch (UsageException unreadable) {
      return ImmutableList.of();
    }
  }

  public static ByteString encode(JobManifest job) {
    Map<String, Object> fields = object("format", JOB.name(), "format_version", JOB.version());
    fields.putAll(job.json());
    return Json.encode(fields);
  }

  /**
   * @throws UsageException if the folder holds no checkpoint, or a damaged one
   */
  public static CheckpointManifest checkpoint(Path folder) {
    byte[] content = content(folder, CHECKPOINT);
    return CheckpointManifest.read(
        open(folder, content, CHECKPOINT), Hashing.sha256().hashBytes(content).toString());
  }

  /** The failure for a job whose files do not fit its manifest. */
  public static UsageException damagedJob(Path folder, String problem) {
    return new UsageException(DAMAGED_JOB.with(folder.resolve(JOB_FILE), problem));
  }

  /** Whether the failure is of a job that was changed, as opposed to something else than a job. */
  public static boolean isDamage(ScullException failure) {
    return failure.diagnostics().get(0).code().equals(DAMAGED_JOB.code());
  }

  static String path(Fields owner, String key) {
    return inside(owner, key, owner.text(key));
  }

  static ImmutableList<String> paths(Fields owner, String key) {
    return owner.texts(key).stream()
        .map(path -> inside(owner, key, path))
        .collect(toImmutableList());
  }

  static String inside(Fields owner, String key, String path) {
    if (!InnerPaths.staysInside(path)) {
      throw owner.wrong(key, "a path inside the manifest's folder");
    }
    return path;
  }

  private static byte[] content(Path folder, Format format) {
    Path file = folder.resolve(format.file());
    if (!Files.exists(file)) {
      String why = Files.exists(folder) ? "it has no " + format.file() : "it does not exist";
      throw new UsageException(format.foreign().with(folder, why));
    }
    return InputFiles.readDescription(file);
  }

  private static Fields open(Path folder, byte[] content, Format format) {
    String file = folder.resolve(format.file()).toString();
    Fields fields =
        Fields.parse(
            content, file, problem -> new UsageException(format.damaged().with(file, problem)));
    if (!format.name().equals(fields.values().get("format"))) {
      throw new UsageException(
          format.foreign().with(folder, "its " + format.file() + " is not Scull's"));
    }
    long version = fields.integer("format_version");
    if (version < 1 || version > format.version()) {
      throw new UsageException(OTHER_VERSION.with(file, version, format.version()));
    }
    return fields;
  }
}
