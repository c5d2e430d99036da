package scull.serialization.checkpoint;

import com.google.common.hash.HashCode;
import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;
import java.util.function.LongConsumer;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.serialization.files.FailureReason;

/**
 * One file of a checkpoint, with what the manifest says of it.
 *
 * @param sha256 in lowercase hexadecimal
 */
public record SavedFile(Path checkpoint, String name, long size, Optional<String> sha256) {
  static final DiagnosticType DAMAGED =
      DiagnosticType.error(
          "damaged-checkpoint",
          "checkpoint %s is damaged: %s %s",
          "copy it again, or use an earlier one");

  public Path path() {
    return checkpoint.resolve(name);
  }

  /** Finds a missing or cut-off file without reading it. */
  public void requireWhole() {
    if (!Files.isRegularFile(path())) {
      throw damaged("is missing");
    }
    try {
      long found = Files.size(path());
      if (found != size) {
        throw damaged(String.format(Locale.ROOT, "has %,d of its %,d bytes", found, size));
      }
    } catch (IOException e) {
      throw unreadable(e);
    }
  }

  /**
   * A stream that checks the checksum when it reaches the end. It fails only with a {@link
   * UsageException}, so an {@link IOException} near it is always the fault of what is written.
   *
   * @param progress hears how many more bytes were read
   */
  public InputStream open(LongConsumer progress) {
    try {
      return new Checked(Files.newInputStream(path()), progress);
    } catch (IOException e) {
      throw unreadable(e);
    }
  }

  UsageException damaged(String how) {
    return new UsageException(DAMAGED.with(checkpoint, name, how));
  }

  UsageException unreadable(IOException failure) {
    return damaged("cannot be read: " + FailureReason.of(failure));
  }

  private final class Checked extends InputStream {
    private final InputStream in;
    private final LongConsumer progress;
    private final Hasher hasher = Hashing.sha256().newHasher();
    private long count;
    private boolean ended;

    Checked(InputStream in, LongConsumer progress) {
      this.in = in;
      this.progress = progress;
    }

    @Override
    public int read() {
      byte[] one = new byte[1];
      return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
    }

    @Override
    public int read(byte[] into, int offset, int most) {
      int length;
      try {
        length = ended ? -1 : in.read(into, offset, most);
      } catch (IOException e) {
        throw unreadable(e);
      }
      if (length >= 0) {
        count += length;
        sha256.ifPresent(expected -> hasher.putBytes(into, offset, length));
        progress.accept(length);
      } else if (!ended) {
        ended = true;
        verify(hasher.hash());
      }
      return length;
    }

    private void verify(HashCode found) {
      if (count != size) {
        throw damaged("changed its size while it was read");
      }
      if (sha256.isPresent() && !sha256.get().equals(found.toString())) {
        throw damaged("does not match its checksum");
      }
    }

    @Override
    public void close() throws IOException {
      in.close();
    }
  }
}
