package scull.serialization.files;

import com.google.common.io.ByteStreams;
import com.google.common.primitives.Bytes;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import scull.ir.limit.Limit;

/** Reads content of unknown length, and refuses what is beyond a limit without holding it. */
final class BoundedContent {
  private static final int CHUNK_BYTES = 1 << 20;

  /** Beyond this, inflating twice is cheaper than holding what may turn out to be a bomb. */
  private static final long HELD_WHILE_MEASURING = 8L << 20;

  /** Opens the same content from its start. */
  interface Reopening {
    InputStream open() throws IOException;
  }

  private final List<byte[]> chunks = new ArrayList<>();
  private long size;

  private BoundedContent(InputStream in, long mostHeld, Limit limit, Path file) throws IOException {
    while (size <= Math.min(mostHeld, limit.most())) {
      byte[] chunk = in.readNBytes(CHUNK_BYTES);
      chunks.add(chunk);
      size += chunk.length;
      if (chunk.length < CHUNK_BYTES) {
        limit.require(size, file);
        return;
      }
    }
    chunks.clear();
    InputStream rest = ByteStreams.limit(in, Math.max(0, limit.most() + 1 - size));
    byte[] buffer = new byte[CHUNK_BYTES];
    for (int count = rest.read(buffer); count >= 0; count = rest.read(buffer)) {
      size += count;
    }
    limit.require(size, file);
  }

  /** Such as a pipe's. */
  static byte[] readOnce(InputStream in, Limit limit, Path file) throws IOException {
    // Joining the chunks takes as much again.
    long room = Runtime.getRuntime().maxMemory() / 2;
    return new BoundedContent(in, room, limit, file)
        .joined()
        .orElseThrow(() -> new OutOfMemoryError(file + " does not fit"));
  }

  /** Such as a gzipped file's. */
  static byte[] read(InputStream in, Reopening again, Limit limit, Path file) throws IOException {
    BoundedContent content = new BoundedContent(in, HELD_WHILE_MEASURING, limit, file);
    Optional<byte[]> whole = content.joined();
    if (whole.isPresent()) {
      return whole.get();
    }
    try (InputStream second = again.open()) {
      return readKnown(second, content.size);
    }
  }

  /** No more than {@code size} bytes. */
  static byte[] readKnown(InputStream in, long size) throws IOException {
    byte[] content = new byte[Math.toIntExact(size)];
    int filled = 0;
    // A file's stream copies each read through a native buffer of the same size.
    for (int count = 1; count > 0 && filled < content.length; filled += count) {
      count = in.readNBytes(content, filled, Math.min(CHUNK_BYTES, content.length - filled));
    }
    return filled == content.length ? content : Arrays.copyOf(content, filled);
  }

  private Optional<byte[]> joined() {
    return chunks.isEmpty()
        ? Optional.empty()
        : Optional.of(Bytes.concat(chunks.toArray(byte[][]::new)));
  }
}
