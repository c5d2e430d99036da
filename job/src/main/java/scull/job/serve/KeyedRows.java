package scull.job.serve;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import scull.serialization.checkpoint.RowSink;

/**
 * A table in two files that a server can map from disk. One has a record for each row: the key and
 * the values. The other is a hash table with linear probing, whose slots number the records from 1.
 */
final class KeyedRows {
  /** Java maps less than 2 GiB at a time. */
  private static final int SLOTS_PER_MAPPING = 1 << 28;

  private static final long MOST_KEYS = (1L << 32) - 1;
  private static final int BUFFER_BYTES = 1 << 18;

  private KeyedRows() {}

  static RowSink writer(OutputStream out, int width) {
    ByteBuffer record = recordOf(width);
    return row -> {
      record.clear().putLong(row.key());
      for (float value : row.values()) {
        record.putFloat(value);
      }
      out.write(record.array(), record.arrayOffset(), record.position());
    };
  }

  /** Real zeros, since a full disk would crash a write to a hole in a mapped file. */
  static void writeEmptyIndex(OutputStream out, long keys) throws IOException {
    if (keys > MOST_KEYS) {
      throw new IOException("a table has more than " + MOST_KEYS + " keys");
    }
    byte[] zeros = new byte[BUFFER_BYTES];
    for (long left = slots(keys) * Integer.BYTES; left > 0; left -= zeros.length) {
      out.write(zeros, 0, (int) Math.min(left, zeros.length));
    }
  }

  static void fillIndex(Path index, Path records, int width, long keys) throws IOException {
    long slots = slots(keys);
    try (FileChannel file =
            FileChannel.open(index, StandardOpenOption.READ, StandardOpenOption.WRITE);
        InputStream in = new BufferedInputStream(Files.newInputStream(records), BUFFER_BYTES)) {
      List<IntBuffer> parts = new ArrayList<>();
      for (long first = 0; first < slots; first += SLOTS_PER_MAPPING) {
        long bytes = Math.min(SLOTS_PER_MAPPING, slots - first) * Integer.BYTES;
        parts.add(
            file.map(FileChannel.MapMode.READ_WRITE, first * Integer.BYTES, bytes)
                .order(LITTLE_ENDIAN)
                .asIntBuffer());
      }
      ByteBuffer record = recordOf(width);
      for (long number = 1; number <= keys; number++) {
        in.readNBytes(record.array(), record.arrayOffset(), record.capacity());
        long slot = Long.remainderUnsigned(mixed(record.getLong(0)), slots);
        while (!claim(parts, slot, (int) number)) {
          slot = (slot + 1) % slots;
        }
      }
    }
  }

  private static boolean claim(List<IntBuffer> parts, long slot, int number) {
    IntBuffer part = parts.get((int) (slot / SLOTS_PER_MAPPING));
    int place = (int) (slot % SLOTS_PER_MAPPING);
    if (part.get(place) != 0) {
      return false;
    }
    part.put(place, number);
    return true;
  }

  private static long slots(long keys) {
    return 2 * keys + 1;
  }

  private static ByteBuffer recordOf(int width) {
    return ByteBuffer.allocate(Long.BYTES + width * Float.BYTES).order(LITTLE_ENDIAN);
  }

  /** The last step of SplitMix64. */
  static long mixed(long key) {
    long bits = (key ^ (key >>> 30)) * 0xbf58476d1ce4e5b9L;
    bits = (bits ^ (bits >>> 27)) * 0x94d049bb133111ebL;
    return bits ^ (bits >>> 31);
  }
}
