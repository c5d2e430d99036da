package scull.serialization.program;

import com.google.common.collect.Lists;
import scull.ir.Attribute;
import scull.ir.Value;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;
import scull.serialization.proto.FrameworkProto.AttrType;
import scull.serialization.proto.FrameworkProto.Complex;
import scull.serialization.proto.FrameworkProto.OpDesc;
import scull.serialization.proto.FrameworkProto.Scalar;
import scull.serialization.proto.FrameworkProto.VarDesc;

/** Writes attributes. An unrecognized value is all in its residue, so it sets nothing here. */
final class AttributeEncoder {
  private static final DiagnosticType UNSAVABLE =
      DiagnosticType.error(
          "var-attribute-kind",
          "Paddle's format cannot hold the attribute \"%s\" of variable \"%s\"",
          "make it a 32-bit integer, a list of those, or a string");

  private final WireStrings strings;

  AttributeEncoder(WireStrings strings) {
    this.strings = strings;
  }

  OpDesc.Attr ofOp(Attribute attribute) {
    OpDesc.Attr.Builder attr = Residues.restore(attribute.residue(), OpDesc.Attr.newBuilder());
    attr.setName(strings.encode(attribute.name()));
    Value value = attribute.value();
    if (value instanceof Value.Bool v) {
      attr.setType(AttrType.BOOLEAN).setB(v.value());
    } else if (value instanceof Value.Text v) {
      attr.setType(AttrType.STRING).setS(strings.encode(v.value()));
    } else if (value instanceof Value.Int32 v) {
      attr.setType(AttrType.INT).setI(v.value());
    } else if (value instanceof Value.Int64 v) {
      attr.setType(AttrType.LONG).setL(v.value());
    } else if (value instanceof Value.Float32 v) {
      attr.setType(AttrType.FLOAT).setF(v.value());
    } else if (value instanceof Value.Float64 v) {
      attr.setType(AttrType.FLOAT64).setFloat64(v.value());
    } else if (value instanceof Value.Texts v) {
      attr.setType(AttrType.STRINGS).addAllStrings(strings.encode(v.values()));
    } else if (value instanceof Value.Int32s v) {
      attr.setType(AttrType.INTS).addAllInts(v.values());
    } else if (value instanceof Value.Int64s v) {
      attr.setType(AttrType.LONGS).addAllLongs(v.values());
    } else if (value instanceof Value.Float32s v) {
      attr.setType(AttrType.FLOATS).addAllFloats(v.values());
    } else if (value instanceof Value.Float64s v) {
      attr.setType(AttrType.FLOAT64S).addAllFloat64S(v.values());
    } else if (value instanceof Value.Bools v) {
      attr.setType(AttrType.BOOLEANS).addAllBools(v.values());
    } else if (value instanceof Value.BlockRef v) {
      attr.setType(AttrType.BLOCK).setBlockIdx(v.index());
    } else if (value instanceof Value.BlockRefs v) {
      attr.setType(AttrType.BLOCKS).addAllBlocksIdx(v.indices());
    } else if (value instanceof Value.VarRef v) {
      attr.setType(AttrType.VAR).setVarName(strings.encode(v.name()));
    } else if (value instanceof Value.VarRefs v) {
      attr.setType(AttrType.VARS).addAllVarsName(strings.encode(v.names()));
    } else if (value instanceof Value.Scalar v) {
      attr.setType(AttrType.SCALAR).setScalar(scalar(v));
    } else if (value instanceof Value.Scalars v) {
      attr.setType(AttrType.SCALARS)
          .addAllScalars(Lists.transform(v.values(), AttributeEncoder::scalar));
    }
    return attr.build();
  }

  VarDesc.Attr ofVar(String variable, Attribute attribute) {
    VarDesc.Attr.Builder attr = Residues.restore(attribute.residue(), VarDesc.Attr.newBuilder());
    attr.setName(strings.encode(attribute.name()));
    Value value = attribute.value();
    if (value instanceof Value.Int32 v) {
      attr.setType(AttrType.INT).setI(v.value());
    } else if (value instanceof Value.Text v) {
      attr.setType(AttrType.STRING).setS(strings.encode(v.value()));
    } else if (value instanceof Value.Int32s v) {
      attr.setType(AttrType.INTS).addAllInts(v.values());
    } else if (!(value instanceof Value.Unrecognized)) {
      throw new ScullException(UNSAVABLE.with(attribute.name(), variable));
    }
    return attr.build();
  }

  static Scalar scalar(Value.Scalar value) {
    Scalar.Builder scalar = Scalar.newBuilder();
    if (value instanceof Value.Scalar.OfBool v) {
      scalar.setType(Scalar.Type.BOOLEAN).setB(v.value());
    } else if (value instanceof Value.Scalar.OfLong v) {
      scalar.setType(Scalar.Type.LONG).setI(v.value());
    } else if (value instanceof Value.Scalar.OfDouble v) {
      scalar.setType(Scalar.Type.FLOAT64).setR(v.value());
    } else if (value instanceof Value.Scalar.OfComplex v) {
      scalar
          .setType(Scalar.Type.COMPLEX128)
          .setC(Complex.newBuilder().setR(v.real()).setI(v.imaginary()));
    }
    return scalar.build();
  }
}
