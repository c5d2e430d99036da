package scull.serialization.tensor;

import com.google.common.io.ByteStreams;
import com.google.common.io.LittleEndianDataInputStream;
import com.google.common.io.LittleEndianDataOutputStream;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.WireFormat;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.TensorType;

/**
 * What stands before the values in Paddle's file of one tensor. The values follow in row order,
 * little-endian. A {@code .pdiparams} file is such files end to end, in the order of their names.
 */
public final class TensorHeader {
  private static final int VERSION = 0;
  private static final int DATA_TYPE_FIELD = 1;
  private static final int EXTENT_FIELD = 2;
  private static final int MOST_LOD_LEVELS = 16;
  private static final int LONGEST_DESCRIPTION = 256;

  private TensorHeader() {}

  public static void write(TensorType type, OutputStream out) throws IOException {
    ByteArrayOutputStream description = new ByteArrayOutputStream();
    CodedOutputStream fields = CodedOutputStream.newInstance(description);
    fields.writeEnum(DATA_TYPE_FIELD, type.dataType().code());
    for (long extent : type.shape()) {
      fields.writeInt64(EXTENT_FIELD, extent);
    }
    fields.flush();
    LittleEndianDataOutputStream data = new LittleEndianDataOutputStream(out);
    data.writeInt(VERSION);
    long lodLevels = 0;
    data.writeLong(lodLevels);
    data.writeInt(VERSION);
    data.writeInt(description.size());
    description.writeTo(data);
  }

  /** Leaves the stream at the first value. Empty if it holds no tensor. */
  public static Optional<TensorType> read(InputStream in) throws IOException {
    LittleEndianDataInputStream data = new LittleEndianDataInputStream(in);
    try {
      if (data.readInt() != VERSION || !skipLod(data) || data.readInt() != VERSION) {
        return Optional.empty();
      }
      int length = data.readInt();
      if (length < 1 || length > LONGEST_DESCRIPTION) {
        return Optional.empty();
      }
      byte[] description = new byte[length];
      data.readFully(description);
      return decode(CodedInputStream.newInstance(description))
          .filter(type -> type.bytes().isPresent());
    } catch (EOFException | InvalidProtocolBufferException e) {
      return Optional.empty();
    }
  }

  private static boolean skipLod(LittleEndianDataInputStream data) throws IOException {
    long levels = data.readLong();
    if (levels < 0 || levels > MOST_LOD_LEVELS) {
      return false;
    }
    for (long level = 0; level < levels; level++) {
      ByteStreams.skipFully(data, data.readLong());
    }
    return true;
  }

  private static Optional<TensorType> decode(CodedInputStream fields) throws IOException {
    Optional<DataType> dataType = Optional.empty();
    List<Long> shape = new ArrayList<>();
    for (int tag = fields.readTag(); tag != 0; tag = fields.readTag()) {
      if (WireFormat.getTagWireType(tag) != WireFormat.WIRETYPE_VARINT) {
        return Optional.empty();
      }
      long value = fields.readInt64();
      if (WireFormat.getTagFieldNumber(tag) == EXTENT_FIELD) {
        shape.add(value);
      } else if (WireFormat.getTagFieldNumber(tag) == DATA_TYPE_FIELD) {
        dataType = DataType.ofCode(value);
      }
    }
    return dataType.map(type -> TensorType.of(type, shape));
  }
}
