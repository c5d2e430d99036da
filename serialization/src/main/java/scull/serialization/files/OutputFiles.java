package scull.serialization.files;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.concurrent.ThreadLocalRandom;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;

/** Writes files whole or not at all. */
public final class OutputFiles {
  private static final DiagnosticType UNWRITABLE =
      DiagnosticType.error(
          "unwritable-file",
          "cannot write %s: %s",
          "name a file in a folder that you may write to, on a disk with room");

  private OutputFiles() {}

  /** Creates or replaces the file, making its folder if need be. A link is written through. */
  public static void write(Path file, byte[] content) {
    if (Files.isDirectory(file)) {
      throw new UsageException(UNWRITABLE.with(file, "it is a folder"));
    }
    try {
      if (!Files.exists(file)) {
        replace(file.toAbsolutePath(), content);
      } else if (Files.isRegularFile(file)) {
        replace(file.toRealPath(), content);
      } else {
        // Renaming would put a file in the place of the pipe or device.
        Files.write(file, content);
      }
    } catch (IOException e) {
      throw new UsageException(UNWRITABLE.with(file, FailureReason.of(e)));
    }
  }

  private static void replace(Path file, byte[] content) throws IOException {
    // Files.createTempFile would leave the result readable by its owner alone.
    Path draft =
        file.resolveSibling(".scull-" + Long.toHexString(ThreadLocalRandom.current().nextLong()));
    Files.createDirectories(draft.getParent());
    try {
      Files.write(draft, content, StandardOpenOption.CREATE_NEW);
      Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
    } finally {
      Files.deleteIfExists(draft);
    }
  }
}
