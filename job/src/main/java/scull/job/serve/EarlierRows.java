package scull.job.serve;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.BitSet;
import java.util.function.LongConsumer;
import scull.serialization.checkpoint.Row;
import scull.serialization.checkpoint.SavedValue;

/**
 * A table as an export of the parent checkpoint has it, in 16 bytes for each row.
 *
 * <p>A delta's own lines would not tell what changed. Weight decay changes rows that have no line,
 * an evicted row may go back to its first value, and a line may differ in its counts alone.
 */
final class EarlierRows {
  private static final int RECORD_BYTES = 2 * Long.BYTES;

  private final long[] keys;
  private final long[] digests;
  private final BitSet remaining = new BitSet();

  private EarlierRows(int count) {
    this.keys = new long[count];
    this.digests = new long[count];
  }

  /**
   * @param scratch a new file, which is gone afterwards
   */
  static EarlierRows of(SavedValue table, Path scratch, LongConsumer progress) throws IOException {
    try (DataOutputStream out =
        new DataOutputStream(new BufferedOutputStream(Files.newOutputStream(scratch)))) {
      table.readRows(
          row -> {
            out.writeLong(row.key());
            out.writeLong(digest(row));
          },
          progress);
    }
    EarlierRows earlier = new EarlierRows(Math.toIntExact(Files.size(scratch) / RECORD_BYTES));
    long[] keys = earlier.keys;
    try (DataInputStream in = open(scratch)) {
      for (int at = 0; at < keys.length; at++) {
        keys[at] = in.readLong();
        in.skipNBytes(Long.BYTES);
      }
    }
    Arrays.sort(keys);
    try (DataInputStream in = open(scratch)) {
      for (int left = keys.length; left > 0; left--) {
        int at = Arrays.binarySearch(keys, in.readLong());
        earlier.digests[at] = in.readLong();
      }
    }
    Files.delete(scratch);
    return earlier;
  }

  /** Also notes that the table still has its key. */
  boolean isNewOrChanged(Row row) {
    int at = Arrays.binarySearch(keys, row.key());
    if (at < 0) {
      return true;
    }
    remaining.set(at);
    return digests[at] != digest(row);
  }

  /** Writes a line for each key that {@link #isNewOrChanged} has not seen. Counts them. */
  long writeRemoved(OutputStream out) throws IOException {
    for (int at = remaining.nextClearBit(0);
        at < keys.length;
        at = remaining.nextClearBit(at + 1)) {
      out.write((Long.toUnsignedString(keys[at]) + "\n").getBytes(US_ASCII));
    }
    return (long) keys.length - remaining.cardinality();
  }

  private static DataInputStream open(Path file) throws IOException {
    return new DataInputStream(new BufferedInputStream(Files.newInputStream(file)));
  }

  private static long digest(Row row) {
    long digest = 1;
    for (float value : row.values()) {
      digest = KeyedRows.mixed(digest + Float.floatToIntBits(value));
    }
    return digest;
  }
}
