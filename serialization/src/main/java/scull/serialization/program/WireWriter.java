package scull.serialization.program;

import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.MessageLite;
import com.google.protobuf.WireFormat;
import java.io.IOException;
import java.io.UncheckedIOException;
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

  void bytes(int field, byte[] value) {
    varint(field << 3 | WireFormat.WIRETYPE_LENGTH_DELIMITED);
    varint(value.length);
    fields(value);
  }

  /** Appends fields that are encoded already. */
  void fields(byte[] encoded) {
    reserve(encoded.length);
    System.arraycopy(encoded, 0, buffer, size, encoded.length);
    size += encoded.length;
  }

  /** Starts a message in a field, and gives the mark that {@link #close} takes. */
  int open(int field) {
    varint(field << 3 | WireFormat.WIRETYPE_LENGTH_DELIMITED);
    varint(0);
    return size;
  }

  /** Ends a message whose fields go over those of its residue. */
  void close(int mark, Residue residue, MessageLite kind) {
    if (!residue.isEmpty()) {
      MessageLite.Builder merged = Residues.restore(residue, kind.newBuilderForType());
      try {
        merged.mergeFrom(buffer, mark, size - mark);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      size = mark;
      fields(merged.build().toByteArray());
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

  byte[] toByteArray() {
    return Arrays.copyOf(buffer, size);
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
