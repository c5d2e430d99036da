package scull.serialization.tensor;

import static com.google.common.base.Preconditions.checkArgument;

import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Builds the values of a float32 matrix from rows that come in any order, in bounded memory. Rows
 * are dealt into bands of neighbours, which spill to one scratch file; each band is then laid out
 * in memory and written. So the disk sees only large reads and writes, whatever the order.
 */
public final class RowSorter implements Closeable {
  private final long rows;
  private final int width;
  private final int rowBytes;
  private final int bandRows;
  private final int chunkBytes;
  private final Band[] bands;
  private final FileChannel spill;
  private long spilled;

  /**
   * Records of a row's place in the band and its values: full chunks on disk, and the rest here.
   */
  private static final class Band {
    final ByteBuffer pending;
    final List<Long> chunks = new ArrayList<>();

    Band(int bytes) {
      pending = buffer(bytes);
    }
  }

  /**
   * @param memory about half of the bytes of heap that it may use
   * @param scratch a new file, which is gone after {@link #close}
   */
  public RowSorter(long rows, int width, int memory, Path scratch) throws IOException {
    this.rows = rows;
    this.width = width;
    this.rowBytes = Math.multiplyExact(width, Float.BYTES);
    this.bandRows = (int) Math.max(1, Math.min(rows, memory / rowBytes));
    this.bands = new Band[Math.toIntExact((rows + bandRows - 1) / bandRows)];
    int recordBytes = Integer.BYTES + rowBytes;
    int records = Math.min(bandRows, memory / Math.max(1, bands.length) / recordBytes);
    this.chunkBytes = Math.max(1, records) * recordBytes;
    this.spill =
        FileChannel.open(
            scratch,
            StandardOpenOption.CREATE_NEW,
            StandardOpenOption.READ,
            StandardOpenOption.WRITE,
            StandardOpenOption.DELETE_ON_CLOSE);
  }

  /** Of two rows with one index, the later counts. */
  public void add(long index, float[] values) throws IOException {
    checkArgument(index >= 0 && index < rows && values.length == width);
    int number = (int) (index / bandRows);
    if (bands[number] == null) {
      bands[number] = new Band(chunkBytes);
    }
    Band band = bands[number];
    if (!band.pending.hasRemaining()) {
      band.chunks.add(spilled);
      band.pending.flip();
      while (band.pending.hasRemaining()) {
        spilled += spill.write(band.pending, spilled);
      }
      band.pending.clear();
    }
    band.pending.putInt((int) (index % bandRows));
    for (float value : values) {
      band.pending.putFloat(value);
    }
  }

  /** Writes every row in order. Those that were never added are zero. */
  public void writeTo(OutputStream out) throws IOException {
    byte[] values = new byte[bandRows * rowBytes];
    ByteBuffer chunk = buffer(chunkBytes);
    for (int number = 0; number < bands.length; number++) {
      Arrays.fill(values, (byte) 0);
      Band band = bands[number];
      if (band != null) {
        for (long offset : band.chunks) {
          read(offset, chunk);
          place(chunk, values);
        }
        place(band.pending, values);
      }
      out.write(values, 0, (int) Math.min(bandRows, rows - (long) number * bandRows) * rowBytes);
    }
  }

  private void read(long offset, ByteBuffer chunk) throws IOException {
    chunk.clear();
    while (chunk.hasRemaining()) {
      if (spill.read(chunk, offset + chunk.position()) < 0) {
        throw new EOFException("a scratch file was cut short");
      }
    }
  }

  @SuppressWarnings("ByteBufferBackingArray") // All are whole arrays, from buffer().
  private void place(ByteBuffer records, byte[] values) {
    for (int at = 0; at < records.position(); at += Integer.BYTES + rowBytes) {
      System.arraycopy(
          records.array(), at + Integer.BYTES, values, records.getInt(at) * rowBytes, rowBytes);
    }
  }

  private static ByteBuffer buffer(int bytes) {
    return ByteBuffer.allocate(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  @Override
  public void close() throws IOException {
    spill.close();
  }
}
