package scull.serialization.program;

import com.google.common.collect.ImmutableList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import scull.ir.Attribute;
import scull.ir.Value;
import scull.serialization.proto.FrameworkProto.Complex;
import scull.serialization.proto.FrameworkProto.OpDesc;
import scull.serialization.proto.FrameworkProto.Scalar;
import scull.serialization.proto.FrameworkProto.VarDesc;

/** Reads attributes. One of unknown type, or without the value its type names, is unrecognized. */
final class AttributeDecoder {
  private final WireStrings strings;

  AttributeDecoder(WireStrings strings) {
    this.strings = strings;
  }

  Attribute decode(VarDesc.Attr attr) {
    VarDesc.Attr.Builder rest = attr.toBuilder().clearName();
    Value value = attr.hasType() ? value(attr) : null;
    if (value != null) {
      switch (attr.getType()) {
        case INT -> rest.clearI();
        case STRING -> rest.clearS();
        default -> rest.clearInts();
      }
      rest.clearType();
    }
    return new Attribute(
        strings.decode(attr.getName()),
        value == null ? new Value.Unrecognized() : value,
        Residues.of(rest.build()));
  }

  Attribute decode(OpDesc.Attr attr) {
    OpDesc.Attr.Builder rest = attr.toBuilder().clearName();
    Value value = attr.hasType() ? value(attr) : null;
    if (value != null) {
      clearValue(rest).clearType();
    }
    return new Attribute(
        strings.decode(attr.getName()),
        value == null ? new Value.Unrecognized() : value,
        Residues.of(rest.build()));
  }

  private @Nullable Value value(VarDesc.Attr attr) {
    return switch (attr.getType()) {
      case INT -> attr.hasI() ? Value.of(attr.getI()) : null;
      case STRING -> attr.hasS() ? Value.of(strings.decode(attr.getS())) : null;
      case INTS -> Value.ints(attr.getIntsList());
      default -> null;
    };
  }

  private @Nullable Value value(OpDesc.Attr attr) {
    return switch (attr.getType()) {
      case INT -> attr.hasI() ? Value.of(attr.getI()) : null;
      case LONG -> attr.hasL() ? Value.of(attr.getL()) : null;
      case FLOAT -> attr.hasF() ? Value.of(attr.getF()) : null;
      case FLOAT64 -> attr.hasFloat64() ? new Value.Float64(attr.getFloat64()) : null;
      case BOOLEAN -> attr.hasB() ? Value.of(attr.getB()) : null;
      case STRING -> attr.hasS() ? Value.of(strings.decode(attr.getS())) : null;
      case BLOCK -> attr.hasBlockIdx() ? new Value.BlockRef(attr.getBlockIdx()) : null;
      case VAR -> attr.hasVarName() ? new Value.VarRef(strings.decode(attr.getVarName())) : null;
      case SCALAR -> scalar(attr.getScalar());
      case INTS -> Value.ints(attr.getIntsList());
      case LONGS -> Value.longs(attr.getLongsList());
      case FLOATS -> Value.floats(attr.getFloatsList());
      case FLOAT64S -> new Value.Float64s(ImmutableList.copyOf(attr.getFloat64SList()));
      case BOOLEANS -> new Value.Bools(ImmutableList.copyOf(attr.getBoolsList()));
      case STRINGS -> new Value.Texts(strings.decode(attr.getStringsList()));
      case BLOCKS -> new Value.BlockRefs(ImmutableList.copyOf(attr.getBlocksIdxList()));
      case VARS -> new Value.VarRefs(strings.decode(attr.getVarsNameList()));
      case SCALARS -> scalars(attr.getScalarsList());
    };
  }

  private static OpDesc.Attr.Builder clearValue(OpDesc.Attr.Builder attr) {
    return switch (attr.getType()) {
      case INT -> attr.clearI();
      case LONG -> attr.clearL();
      case FLOAT -> attr.clearF();
      case FLOAT64 -> attr.clearFloat64();
      case BOOLEAN -> attr.clearB();
      case STRING -> attr.clearS();
      case BLOCK -> attr.clearBlockIdx();
      case VAR -> attr.clearVarName();
      case SCALAR -> attr.clearScalar();
      case INTS -> attr.clearInts();
      case LONGS -> attr.clearLongs();
      case FLOATS -> attr.clearFloats();
      case FLOAT64S -> attr.clearFloat64S();
      case BOOLEANS -> attr.clearBools();
      case STRINGS -> attr.clearStrings();
      case BLOCKS -> attr.clearBlocksIdx();
      case VARS -> attr.clearVarsName();
      case SCALARS -> attr.clearScalars();
    };
  }

  private static @Nullable Value scalars(List<Scalar> saved) {
    ImmutableList.Builder<Value.Scalar> values = ImmutableList.builder();
    for (Scalar each : saved) {
      Value.Scalar value = scalar(each);
      if (value == null) {
        return null;
      }
      values.add(value);
    }
    return new Value.Scalars(values.build());
  }

  private static Value.@Nullable Scalar scalar(Scalar saved) {
    Complex complex = saved.getC();
    Value.Scalar value =
        switch (saved.getType()) {
          case BOOLEAN -> new Value.Scalar.OfBool(saved.getB());
          case LONG -> new Value.Scalar.OfLong(saved.getI());
          case FLOAT64 -> new Value.Scalar.OfDouble(saved.getR());
          case COMPLEX128 -> new Value.Scalar.OfComplex(complex.getR(), complex.getI());
        };
    return AttributeEncoder.scalar(value).equals(saved) ? value : null;
  }
}
