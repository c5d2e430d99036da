package scull.job.serve;

import static java.util.Objects.requireNonNull;

import java.nio.file.Files;
import java.nio.file.Path;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.job.json.Fields;
import scull.serialization.files.InputFiles;

/** Reads the manifests of the folders that Scull has written. */
final class SavedManifests {
  static final DiagnosticType DAMAGED =
      DiagnosticType.error(
          "damaged-manifest", "%s is damaged: %s", "copy it again, or make it anew");
  static final DiagnosticType WRONG_FOLDER =
      DiagnosticType.error(
          "not-a-folder-of-scull", "%s is not a %s: %s", "name a folder that %4$s wrote");
  static final DiagnosticType OTHER_VERSION =
      DiagnosticType.error(
          "format-version",
          "%s has format version %d, and this Scull reads version %d",
          "use the Scull that wrote it, or make it anew with %4$s");

  private SavedManifests() {}

  /**
   * Reads the manifest of a folder.
   *
   * @param kind such as {@code job}
   * @param maker the command that writes such folders
   */
  static Fields ofFolder(Path file, String kind, int version, String maker) {
    Path folder = requireNonNull(file.getParent());
    if (!Files.isRegularFile(file)) {
      String why = Files.exists(folder) ? "it has no " + file.getFileName() : "it does not exist";
      throw new UsageException(WRONG_FOLDER.with(folder, kind, why, maker));
    }
    Fields fields = read(file);
    if (!("scull-" + kind).equals(fields.values().get("format"))) {
      throw new UsageException(
          WRONG_FOLDER.with(folder, kind, "its " + file.getFileName() + " is not Scull's", maker));
    }
    if (fields.integer("format_version") != version) {
      throw new UsageException(
          OTHER_VERSION.with(file, fields.integer("format_version"), version, maker));
    }
    return fields;
  }

  static Fields read(Path file) {
    return parse(file.toString(), InputFiles.readDescription(file));
  }

  static Fields parse(String file, byte[] content) {
    return Fields.parse(content, file, problem -> new UsageException(DAMAGED.with(file, problem)));
  }
}
