package scull.ir;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import java.util.List;
import java.util.OptionalDouble;
import java.util.OptionalLong;
import scull.ir.spelling.Decimals;

/** The value of an attribute. Paddle checks the kind, so even an empty list keeps its own. */
public sealed interface Value {
  record Int32(int value) implements Value {}

  record Int64(long value) implements Value {}

  record Float32(float value) implements Value {}

  record Float64(double value) implements Value {}

  record Bool(boolean value) implements Value {}

  record Text(String value) implements Value {}

  record Int32s(ImmutableList<Integer> values) implements Value {}

  record Int64s(ImmutableList<Long> values) implements Value {}

  record Float32s(ImmutableList<Float> values) implements Value {}

  record Float64s(ImmutableList<Double> values) implements Value {}

  record Bools(ImmutableList<Boolean> values) implements Value {}

  record Texts(ImmutableList<String> values) implements Value {}

  /** A position in the program's list of blocks. */
  record BlockRef(int index) implements Value {}

  record BlockRefs(ImmutableList<Integer> indices) implements Value {}

  /** A variable that the op reads at run time in place of a constant. */
  record VarRef(String name) implements Value {}

  record VarRefs(ImmutableList<String> names) implements Value {}

  record Scalars(ImmutableList<Scalar> values) implements Value {}

  /** A value that none of the other kinds describes. It is kept in the attribute's residue. */
  record Unrecognized() implements Value {}

  /** A number that carries its own type. */
  sealed interface Scalar extends Value {
    record OfBool(boolean value) implements Scalar {}

    record OfLong(long value) implements Scalar {}

    record OfDouble(double value) implements Scalar {}

    record OfComplex(double real, double imaginary) implements Scalar {}
  }

  static Value of(int value) {
    return new Int32(value);
  }

  static Value of(long value) {
    return new Int64(value);
  }

  static Value of(float value) {
    return new Float32(value);
  }

  static Value of(boolean value) {
    return new Bool(value);
  }

  static Value of(String value) {
    return new Text(value);
  }

  static Value ints(List<Integer> values) {
    return new Int32s(ImmutableList.copyOf(values));
  }

  static Value longs(List<Long> values) {
    return new Int64s(ImmutableList.copyOf(values));
  }

  static Value floats(List<Float> values) {
    return new Float32s(ImmutableList.copyOf(values));
  }

  static Value texts(List<String> values) {
    return new Texts(ImmutableList.copyOf(values));
  }

  /** This value as a whole number, whichever width the saving version of Paddle chose. */
  default OptionalLong asLong() {
    if (this instanceof Int32 v) {
      return OptionalLong.of(v.value());
    }
    if (this instanceof Int64 v) {
      return OptionalLong.of(v.value());
    }
    if (this instanceof Scalar.OfLong v) {
      return OptionalLong.of(v.value());
    }
    return OptionalLong.empty();
  }

  /**
   * This value as a number. A float gives the decimal that the user wrote: 0.1, not 0.10000000149.
   */
  default OptionalDouble asDouble() {
    if (this instanceof Float32 v) {
      return OptionalDouble.of(Double.parseDouble(Decimals.of(v.value())));
    }
    if (this instanceof Float64 v) {
      return OptionalDouble.of(v.value());
    }
    if (this instanceof Scalar.OfDouble v) {
      return OptionalDouble.of(v.value());
    }
    return asLong().stream().asDoubleStream().findFirst();
  }

  /** This value as whole numbers, or an empty list if it is of another kind. */
  default ImmutableList<Long> asLongs() {
    if (this instanceof Int32s v) {
      return v.values().stream().map(Integer::longValue).collect(toImmutableList());
    }
    return this instanceof Int64s v ? v.values() : ImmutableList.of();
  }
}
