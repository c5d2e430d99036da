package scull.job.serve;

import com.google.common.collect.Iterables;
import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import java.io.BufferedOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;

/**
 * New files for a folder. They are written out of sight, and take their places when all are whole.
 */
final class Draft implements Closeable {
  private static final int BUFFER_BYTES = 1 << 18;

  private final Path folder;
  private final Path scratch;
  private final List<String> names = new ArrayList<>();

  /** An interrupted export would otherwise leave gigabytes in a hidden folder. */
  private final Thread onInterrupt = new Thread(this::discardQuietly);

  Draft(Path folder) throws IOException {
    this.folder = folder.toAbsolutePath();
    if (!Files.isDirectory(this.folder)) {
      Files.createDirectories(this.folder);
    }
    this.scratch = Files.createTempDirectory(this.folder, ".scull-");
    Runtime.getRuntime().addShutdownHook(onInterrupt);
  }

  long room() throws IOException {
    return Files.getFileStore(scratch).getUsableSpace();
  }

  /** A name for a file that is not published. */
  Path spare() {
    return scratch.resolve(".spare");
  }

  /** Where a file that has been created is, until it is published. */
  Path path(String name) {
    return scratch.resolve(name);
  }

  OutputStream create(String name) throws IOException {
    if (Files.isDirectory(folder.resolve(name))) {
      throw new IOException(name + " is a folder");
    }
    names.add(name);
    return new BufferedOutputStream(Files.newOutputStream(scratch.resolve(name)), BUFFER_BYTES);
  }

  void write(String name, byte[] content) throws IOException {
    try (OutputStream out = create(name)) {
      out.write(content);
    }
  }

  /**
   * The file that was created last makes the others usable. It goes first and comes back last, so
   * that nobody ever loads a mix of two exports.
   *
   * @param outdated files that are removed
   */
  synchronized void publish(Collection<String> outdated) throws IOException {
    Files.deleteIfExists(folder.resolve(Iterables.getLast(names)));
    for (String name : outdated) {
      Files.deleteIfExists(folder.resolve(name));
    }
    for (String name : names) {
      Files.move(scratch.resolve(name), folder.resolve(name), StandardCopyOption.ATOMIC_MOVE);
    }
  }

  private synchronized void discard() throws IOException {
    if (Files.exists(scratch)) {
      MoreFiles.deleteRecursively(scratch, RecursiveDeleteOption.ALLOW_INSECURE);
    }
  }

  private void discardQuietly() {
    try {
      discard();
    } catch (IOException ignored) {
      // The process is ending, and nobody is left to tell.
    }
  }

  @Override
  public void close() throws IOException {
    discard();
    try {
      Runtime.getRuntime().removeShutdownHook(onInterrupt);
    } catch (IllegalStateException ignored) {
      // The hook is already running.
    }
  }
}
