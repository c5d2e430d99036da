package scull.job;

import static java.util.Objects.requireNonNull;

import com.google.common.io.ByteSource;
import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import com.google.protobuf.ByteString;
import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.job.manifest.Manifests;
import scull.serialization.files.FailureReason;
import scull.serialization.files.InnerPaths;

/** Puts a job's files in place. */
public final class JobFolder {
  static final DiagnosticType FOREIGN =
      DiagnosticType.error(
          "output-exists",
          "%s %s, so Scull will not replace it",
          "choose another folder with -o, or move that away");
  static final DiagnosticType UNWRITABLE =
      DiagnosticType.error(
          "unwritable-folder",
          "cannot write %s: %s",
          "name a folder in a place that you may write to, on a disk with room");

  private JobFolder() {}

  public static void write(
      Path folder, Map<String, ByteString> files, Map<String, ByteSource> copies) {
    for (String name : files.keySet()) {
      if (!InnerPaths.staysInside(name)) {
        throw new UsageException(UNWRITABLE.with(folder, name + " would lie outside it"));
      }
    }
    try {
      Path target =
          Files.exists(folder) ? folder.toRealPath() : folder.toAbsolutePath().normalize();
      if (Files.exists(target)) {
        requireOwn(target, folder);
      }
      // Files.createTempDirectory would start a secure generator, which takes longer than writing.
      String unique = ".scull-" + Long.toHexString(ThreadLocalRandom.current().nextLong());
      Path scratch =
          Files.createDirectory(
              Files.createDirectories(requireNonNull(target.getParent())).resolve(unique));
      try {
        Path draft = scratch.resolve("new");
        for (Map.Entry<String, ByteString> file : files.entrySet()) {
          Path path = draft.resolve(file.getKey());
          Files.createDirectories(path.getParent());
          try (OutputStream out = Files.newOutputStream(path)) {
            file.getValue().writeTo(out);
          }
        }
        for (Map.Entry<String, ByteSource> copy : copies.entrySet()) {
          Path path = draft.resolve(copy.getKey());
          Files.createDirectories(path.getParent());
          copy.getValue().copyTo(MoreFiles.asByteSink(path));
        }
        swap(draft, target, scratch.resolve("old"));
      } finally {
        MoreFiles.deleteRecursively(scratch, RecursiveDeleteOption.ALLOW_INSECURE);
      }
    } catch (IOException e) {
      throw new UsageException(UNWRITABLE.with(folder, FailureReason.of(e)));
    }
  }

  private static void swap(Path draft, Path target, Path aside) throws IOException {
    boolean replacing = Files.exists(target);
    if (replacing) {
      Files.move(target, aside, StandardCopyOption.ATOMIC_MOVE);
    }
    try {
      Files.move(draft, target, StandardCopyOption.ATOMIC_MOVE);
    } catch (IOException e) {
      if (replacing) {
        Files.move(aside, target, StandardCopyOption.ATOMIC_MOVE);
      }
      throw e;
    }
  }

  /** A folder is Scull's if it is empty, or holds a job and nothing that the job does not list. */
  private static void requireOwn(Path target, Path shown) throws IOException {
    if (!Files.isDirectory(target)) {
      throw new UsageException(FOREIGN.with(shown, "is a file"));
    }
    Set<String> listed = Set.copyOf(Manifests.filesOfAnyJob(target));
    try (Stream<Path> entries = Files.walk(target)) {
      Optional<String> foreign =
          entries
              .filter(
                  path ->
                      listed.isEmpty()
                          ? !path.equals(target)
                          : !Files.isDirectory(path, LinkOption.NOFOLLOW_LINKS))
              .map(path -> target.relativize(path).toString().replace(File.separatorChar, '/'))
              .filter(name -> !listed.contains(name))
              .findFirst();
      if (foreign.isPresent()) {
        throw new UsageException(
            FOREIGN.with(shown, "holds " + foreign.get() + ", which is no part of a job"));
      }
    } catch (UncheckedIOException e) {
      throw e.getCause();
    }
  }
}
