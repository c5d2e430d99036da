package scull.serialization.checkpoint;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import ch.randelshofer.fastdoubleparser.JavaFloatParser;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.LongConsumer;
import scull.ir.diagnostic.UsageException;
import scull.ir.diagnostic.Wording;

/**
 * Parses the text file in which a server saved one shard of a table. It allocates nothing per row.
 */
final class ShardReader implements Row {
  private static final int BUFFER_BYTES = 1 << 18;

  private static final long LARGEST_TENTH = Long.divideUnsigned(-1L, 10);

  private final SavedFile file;
  private final RowLayout layout;
  private final int[] places;
  private final float[] row;
  private final byte[] text;
  private final int[] starts;
  private final int[] lengths;
  private long key;
  private long lineNumber;

  ShardReader(SavedFile file, RowLayout layout) {
    this.file = file;
    this.layout = layout;
    this.places = layout.places();
    this.row = new float[layout.width()];
    this.starts = new int[row.length];
    this.lengths = new int[row.length];
    this.text = new byte[Math.max(BUFFER_BYTES, Math.multiplyExact(places.length, LONGEST_NUMBER))];
  }

  void read(RowSink sink, LongConsumer progress) throws IOException {
    try (InputStream in = file.open(progress)) {
      int kept = 0;
      for (int count = in.read(text); count >= 0; count = in.read(text, kept, text.length - kept)) {
        int filled = kept + count;
        int whole = filled;
        while (whole > 0 && text[whole - 1] != '\n') {
          whole--;
        }
        int start = 0;
        while (start < whole) {
          start = readLine(start, sink);
        }
        kept = filled - whole;
        if (kept == text.length) {
          throw file.damaged("has a line that is too long for a row, after line " + lineNumber);
        }
        System.arraycopy(text, whole, text, 0, kept);
      }
      if (kept > 0) {
        throw file.damaged("ends in the middle of line " + (lineNumber + 1));
      }
    }
  }

  /** Gives the start of the next line. */
  private int readLine(int start, RowSink sink) throws IOException {
    lineNumber++;
    Arrays.fill(row, 0);
    byte[] bytes = text;
    Arrays.fill(lengths, 0);
    int column = 0;
    int at = start;
    while (bytes[at] != '\n') {
      int from = at;
      while (bytes[at] > ' ') {
        at++;
      }
      if (at == from) {
        if (bytes[at++] != ' ') {
          throw malformed("a byte that is no part of a number");
        }
        continue;
      }
      if (column == 0) {
        key = parseKey(from, at);
      } else if (column < places.length && places[column] >= 0) {
        row[places[column]] = parseNumber(from, at);
        starts[places[column]] = from;
        lengths[places[column]] = at - from;
      }
      column++;
    }
    if (!layout.allows(column)) {
      throw malformed(
          Wording.count(column, "column") + ", and a row of this table has " + places.length);
    }
    sink.accept(this);
    return at + 1;
  }

  @Override
  public long key() {
    return key;
  }

  @Override
  public float[] values() {
    return row;
  }

  /** The server's own digits are copied, since formatting takes far longer than parsing. */
  @Override
  public void putText(int column, ByteBuffer into) {
    if (lengths[column] > 0 && lengths[column] <= LONGEST_NUMBER) {
      into.put(text, starts[column], lengths[column]);
    } else {
      Row.super.putText(column, into);
    }
  }

  private long parseKey(int from, int to) {
    long sum = 0;
    for (int at = from; at < to; at++) {
      int digit = text[at] - '0';
      long next = sum * 10 + digit;
      boolean overflows = sum < 0 || sum > LARGEST_TENTH || (sum == LARGEST_TENTH && next >= 0);
      if (digit < 0 || digit > 9 || overflows) {
        throw malformed("\"" + token(from, to) + "\" for a key");
      }
      sum = next;
    }
    return sum;
  }

  private float parseNumber(int from, int to) {
    try {
      return JavaFloatParser.parseFloat(text, from, to - from);
    } catch (NumberFormatException e) {
      // This is how C++ spells them.
      return switch (token(from, to)) {
        case "nan", "-nan" -> Float.NaN;
        case "inf" -> Float.POSITIVE_INFINITY;
        case "-inf" -> Float.NEGATIVE_INFINITY;
        default -> throw malformed("\"" + token(from, to) + "\" for a number");
      };
    }
  }

  private String token(int from, int to) {
    return new String(text, from, Math.min(to - from, LONGEST_NUMBER), ISO_8859_1);
  }

  private UsageException malformed(String what) {
    return file.damaged("has, in line " + lineNumber + ", " + what);
  }
}
