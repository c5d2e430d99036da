package scull.serialization.files;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.BufferedInputStream;
import java.io.EOFException;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Consumer;
import java.util.zip.GZIPInputStream;
import java.util.zip.ZipException;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.limit.Limit;

/** Reads whole files, gzipped or not, and names what is wrong with one that has no content. */
public final class InputFiles {
  public static final DiagnosticType CUT_OFF =
      DiagnosticType.error(
          "cut-off-file",
          "%s is cut off: %s",
          "copy or save it again, and check that the disk is not full");

  public static final DiagnosticType EMPTY =
      DiagnosticType.error(
          "empty-file",
          "%s is empty",
          "save or copy it again; the step that wrote it may have failed");

  private static final DiagnosticType MISSING =
      DiagnosticType.error("missing-file", "%s does not exist", "check the path");

  private static final DiagnosticType FOLDER =
      DiagnosticType.error("not-a-file", "%s is a folder, not a file", "name a file inside it");

  private static final DiagnosticType UNREADABLE =
      DiagnosticType.error(
          "unreadable-file", "cannot read %s: %s", "check the file and its permissions");

  private static final DiagnosticType DAMAGED_GZIP =
      DiagnosticType.error(
          "damaged-gzip", "%s is a damaged gzip file: %s", "copy it again, in binary mode");

  private static final DiagnosticType LFS_POINTER =
      DiagnosticType.error(
          "git-lfs-pointer",
          "%s is a Git LFS pointer, not the file that it stands for",
          "run \"git lfs pull\" in the repository that holds it");

  private static final int HEAD_BYTES = 256;
  private static final int BUFFER_BYTES = 1 << 16;

  private InputFiles() {}

  /**
   * The content, unzipped if it is gzipped.
   *
   * @param checkHead sees the first bytes, so that it can refuse a huge file of the wrong kind
   */
  public static byte[] read(Path file, Consumer<byte[]> checkHead) {
    return read(file, Limit.PROGRAM_BYTES, checkHead);
  }

  /** A manifest, or a description of tables or of a trainer. */
  public static byte[] readDescription(Path file) {
    return read(file, Limit.DESCRIPTION_BYTES, head -> {});
  }

  private static byte[] read(Path file, Limit limit, Consumer<byte[]> checkHead) {
    if (Files.isDirectory(file)) {
      throw new UsageException(FOLDER.with(file));
    }
    if (Files.notExists(file)) {
      throw new UsageException(MISSING.with(file));
    }
    if (!Files.isReadable(file)) {
      throw new UsageException(UNREADABLE.with(file, "it is out of this user's reach"));
    }
    try (InputStream stored = open(file);
        InputStream content = unzipped(stored)) {
      // Pipes and devices have no size.
      long size = Files.isRegularFile(file) ? Files.size(file) : 0;
      limit.require(size, file);
      byte[] head = peek(content, HEAD_BYTES);
      if (head.length == 0) {
        throw new UsageException(EMPTY.with(file));
      }
      if (new String(head, US_ASCII).contains("version https://git-lfs.")) {
        throw new UsageException(LFS_POINTER.with(file));
      }
      checkHead.accept(head);
      if (size == 0) {
        return BoundedContent.readOnce(content, limit, file);
      }
      return content.equals(stored)
          ? BoundedContent.readKnown(content, size)
          : BoundedContent.read(content, () -> unzipped(open(file)), limit, file);
    } catch (EOFException e) {
      throw new UsageException(CUT_OFF.with(file, "its gzip stream ends early"));
    } catch (ZipException e) {
      throw new UsageException(DAMAGED_GZIP.with(file, FailureReason.of(e)));
    } catch (IOException e) {
      throw new UsageException(UNREADABLE.with(file, FailureReason.of(e)));
    }
  }

  /** Files.newInputStream cannot be buffered on a pipe, where it tries to seek. */
  private static InputStream open(Path file) throws IOException {
    return new BufferedInputStream(new FileInputStream(file.toFile()));
  }

  private static InputStream unzipped(InputStream stored) throws IOException {
    byte[] magic = peek(stored, 2);
    return magic.length == 2 && magic[0] == 0x1f && magic[1] == (byte) 0x8b
        ? new BufferedInputStream(new GZIPInputStream(stored, BUFFER_BYTES))
        : stored;
  }

  private static byte[] peek(InputStream in, int count) throws IOException {
    in.mark(count);
    byte[] head = in.readNBytes(count);
    in.reset();
    return head;
  }
}
