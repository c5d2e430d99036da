package scull.ir.text;

import static java.util.stream.Collectors.joining;

import java.util.List;
import scull.ir.Value;

/** Writes an attribute's value so that its kind shows. */
final class ValuePrinter {
  private ValuePrinter() {}

  static String print(Value value) {
    if (value instanceof Value.Int32 v) {
      return Integer.toString(v.value());
    }
    if (value instanceof Value.Int64 v) {
      return v.value() + "L";
    }
    if (value instanceof Value.Float32 v) {
      return Numbers.print(v.value());
    }
    if (value instanceof Value.Float64 v) {
      return Numbers.print(v.value());
    }
    if (value instanceof Value.Bool v) {
      return Boolean.toString(v.value());
    }
    if (value instanceof Value.Text v) {
      return Spelling.quoted(v.value());
    }
    if (value instanceof Value.BlockRef v) {
      return "block " + v.index();
    }
    if (value instanceof Value.VarRef v) {
      return "var " + Spelling.name(v.name());
    }
    if (value instanceof Value.Scalar v) {
      return "scalar " + scalar(v);
    }
    if (value instanceof Value.Unrecognized) {
      return "unrecognized";
    }
    ListKind<?, ?, ?> kind = ListKind.ofList(value).orElseThrow();
    List<Value> items = kind.split(value);
    return items.isEmpty()
        ? kind.label() + "[]"
        : items.stream().map(ValuePrinter::print).collect(joining(", ", "[", "]"));
  }

  private static String scalar(Value.Scalar scalar) {
    if (scalar instanceof Value.Scalar.OfBool v) {
      return Boolean.toString(v.value());
    }
    if (scalar instanceof Value.Scalar.OfLong v) {
      return v.value() + "L";
    }
    if (scalar instanceof Value.Scalar.OfDouble v) {
      return Numbers.print(v.value());
    }
    Value.Scalar.OfComplex v = (Value.Scalar.OfComplex) scalar;
    return "complex(" + Numbers.print(v.real()) + ", " + Numbers.print(v.imaginary()) + ")";
  }
}
