package scull.serialization.program;

import com.google.protobuf.CodedInputStream;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.UnknownFieldSet;
import com.google.protobuf.WireFormat;
import java.io.IOException;
import org.jspecify.annotations.Nullable;
import scull.ir.Residue;

/** Walks the fields of one saved message in place, and gathers those that its caller leaves. */
final class WireReader {
  private final byte[] content;
  private final int start;
  private final int end;
  private final CodedInputStream in;
  private UnknownFieldSet.@Nullable Builder unknown;
  private int fieldStart;
  private int tag;

  WireReader(byte[] content, int start, int end) {
    this.content = content;
    this.start = start;
    this.end = end;
    this.in = CodedInputStream.newInstance(content, start, end - start);
  }

  /** Moves to the next field, if there is one. */
  boolean next() throws IOException {
    fieldStart = position();
    tag = in.readTag();
    return tag != 0;
  }

  boolean isNumber(int field) {
    return tag == (field << 3 | WireFormat.WIRETYPE_VARINT);
  }

  /** Whether this is such a field, and holds text or a message. */
  boolean isBytes(int field) {
    return tag == (field << 3 | WireFormat.WIRETYPE_LENGTH_DELIMITED);
  }

  int int32() throws IOException {
    return in.readInt32();
  }

  boolean bool() throws IOException {
    return in.readBool();
  }

  Span bytes() throws IOException {
    int from = skipBytes();
    return new Span(content, from, position());
  }

  WireReader message() throws IOException {
    int from = skipBytes();
    return new WireReader(content, from, position());
  }

  /** This field and those of its kind that directly follow, with their tags. */
  Span run() throws IOException {
    skipBytes();
    while (position() < end && content[position()] == tag) {
      in.readTag();
      skipBytes();
    }
    return new Span(content, fieldStart, position());
  }

  /** All that is not read yet. */
  Span rest() {
    return new Span(content, position(), end);
  }

  Span whole() {
    return new Span(content, start, end);
  }

  void skip() throws IOException {
    in.skipField(tag);
  }

  void keepAsUnknown() throws IOException {
    if (unknown == null) {
      unknown = UnknownFieldSet.newBuilder();
    }
    if (!unknown.mergeFieldFrom(tag, in)) {
      throw new InvalidProtocolBufferException("a group ends that never began");
    }
  }

  Residue unknownFields() {
    return unknown == null ? Residue.NONE : Residues.of(unknown.build());
  }

  private int skipBytes() throws IOException {
    int length = in.readRawVarint32();
    in.skipRawBytes(length);
    return position() - length;
  }

  private int position() {
    return start + in.getTotalBytesRead();
  }
}
