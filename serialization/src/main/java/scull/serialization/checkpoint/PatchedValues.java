package scull.serialization.checkpoint;

import com.google.common.primitives.ImmutableLongArray;
import java.io.IOException;
import java.io.InputStream;

/** A tensor's values, with those of some rows taken from another stream. */
final class PatchedValues extends InputStream {
  private final InputStream before;
  private final ImmutableLongArray rows;
  private final InputStream values;
  private final long rowBytes;
  private long position;
  private int next;

  /**
   * @param rows in ascending order
   */
  PatchedValues(InputStream before, ImmutableLongArray rows, InputStream values, long rowBytes) {
    this.before = before;
    this.rows = rows;
    this.values = values;
    this.rowBytes = rowBytes;
  }

  @Override
  public int read() throws IOException {
    byte[] one = new byte[1];
    return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
  }

  @Override
  public int read(byte[] into, int offset, int most) throws IOException {
    long start = next < rows.length() ? rows.get(next) * rowBytes : Long.MAX_VALUE;
    boolean isPatched = position >= start;
    long end = isPatched ? start + rowBytes : start;
    int count = before.read(into, offset, (int) Math.min(most, end - position));
    if (count < 0) {
      // Its checksum is checked at its end.
      return values.read();
    }
    position += count;
    if (isPatched) {
      values.readNBytes(into, offset, count);
      next += position == end ? 1 : 0;
    }
    return count;
  }

  @Override
  public void close() throws IOException {
    try (before) {
      values.close();
    }
  }
}
