package scull.serialization.program;

import com.google.common.base.Ascii;
import com.google.protobuf.ByteString;
import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.MessageLite;
import com.google.protobuf.WireFormat;
import java.util.Arrays;
import scull.ir.Residue;

/** Writes nested messages into one growing buffer, without building each as an object first. */
final class WireWriter {
  private static final int LONGEST_VARINT = 10;

  private byte[] buffer;
  private int size;

  WireWriter(int expectedSize) {
    this.buffer = new byte[expectedSize];
  }

  void number(int field, long value) {
    varint(field << 3 | WireFormat.WIRETYPE_VARINT);
    varint(value);
  }

  /** Announces a field of so many bytes. */
  void header(int field, int length) {
    varint(field << 3 | WireFormat.WIRETYPE_LENGTH_DELIMITED);
    varint(length);
  }

  void bytes(int field, byte[] value) {
    header(field, value.length);
    fields(value);
  }

  /** Writes the text if it is ASCII, as names nearly always are, and tells whether it was. */
  boolean ascii(int field, String text) {
    int start = size;
    header(field, text.length());
    reserve(text.length());
    int seen = 0;
    for (int i = 0, length = text.length(); i < length; i++) {
      char letter = text.charAt(i);
      seen |= letter;
      buffer[size + i] = (byte) letter;
    }
    boolean fits = seen <= Ascii.MAX;
    size = fits ? size + text.length() : start;
    return fits;
  }

  /** Appends fields that are encoded already. */
  void fields(byte[] encoded) {
    reserve(encoded.length);
    System.arraycopy(encoded, 0, buffer, size, encoded.length);
    size += encoded.length;
  }

  /** Starts a message in a field, and gives the mark that {@link #close} takes. */
  int open(int field) {
    header(field, 0);
    return size;
  }

  /** Ends a message whose fields go over those of its residue. */
  void close(int mark, Residue residue, MessageLite kind) {
    if (!residue.isEmpty()) {
      ByteString own = ByteString.copyFrom(buffer, mark, size - mark);
      size = mark;
      fields(Residues.under(residue, own, kind).toByteArray());
    }
    close(mark);
  }

  void close(int mark) {
    int length = size - mark;
    int extra = CodedOutputStream.computeUInt32SizeNoTag(length) - 1;
    if (extra > 0) {
      reserve(extra);
      System.arraycopy(buffer, mark, buffer, mark + extra, length);
    }
    size = mark - 1;
    varint(length);
    size += length;
  }

  int size() {
    return size;
  }

  /** What was written since the last call. No message may be open. */
  ByteString take() {
    ByteString written = ByteString.copyFrom(buffer, 0, size);
    size = 0;
    return written;
  }

  private void varint(long value) {
    reserve(LONGEST_VARINT);
    long left = value;
    for (; (left & ~0x7FL) != 0; left >>>= 7) {
      buffer[size++] = (byte) (left | 0x80);
    }
    buffer[size++] = (byte) left;
  }

  private void reserve(int more) {
    if (more > buffer.length - size) {
      long wanted = Math.max((long) size + more, size * 3L / 2);
      buffer = Arrays.copyOf(buffer, (int) Math.min(wanted, Integer.MAX_VALUE));
    }
  }
}
