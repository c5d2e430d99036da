package scull.passes.classic.lower;

import com.google.common.primitives.Ints;
import java.util.List;
import java.util.Optional;
import scull.ir.Value;

/** Converts the values of attributes to the kinds that Paddle 1.8.5 declares. */
final class AttributeKinds {
  private AttributeKinds() {}

  /** Whether it is a zero, a false, or empty. */
  static boolean isBlank(Value value) {
    return value.equals(Value.of(""))
        || value.equals(Value.texts(List.of()))
        || numbers(value)
            .filter(all -> all.isEmpty() || (all.size() == 1 && all.get(0).doubleValue() == 0))
            .isPresent();
  }

  /** Whether Paddle 1.8.5 can read a value of this kind. */
  static boolean isOld(Value value) {
    return !(value instanceof Value.Float64
        || value instanceof Value.Float64s
        || value instanceof Value.Scalar
        || value instanceof Value.Scalars
        || value instanceof Value.VarRef
        || value instanceof Value.VarRefs
        || value instanceof Value.Unrecognized);
  }

  /** The same value in a kind that Paddle's AttrType names, if that kind can hold it. */
  static Optional<Value> converted(Value value, String kind) {
    Optional<List<? extends Number>> many = numbers(value);
    Optional<Number> one = many.filter(all -> all.size() == 1).map(all -> all.get(0));
    return switch (kind) {
      case "INT" ->
          one.filter(number -> number.doubleValue() == number.intValue())
              .map(number -> Value.of(number.intValue()));
      case "LONG" -> one.map(number -> Value.of(number.longValue()));
      case "FLOAT" -> one.map(number -> Value.of(number.floatValue()));
      case "BOOLEAN" -> one.map(number -> Value.of(number.doubleValue() != 0));
      case "INTS" ->
          many.map(
              all ->
                  Value.ints(
                      all.stream().map(number -> Ints.saturatedCast(number.longValue())).toList()));
      case "LONGS" -> many.map(all -> Value.longs(all.stream().map(Number::longValue).toList()));
      case "FLOATS" -> many.map(all -> Value.floats(all.stream().map(Number::floatValue).toList()));
      default -> Optional.of(value).filter(AttributeKinds::isOld);
    };
  }

  private static Optional<List<? extends Number>> numbers(Value value) {
    if (value instanceof Value.Int32s || value instanceof Value.Int64s) {
      return Optional.of(value.asLongs());
    }
    if (value instanceof Value.Float32s all) {
      return Optional.of(all.values());
    }
    if (value instanceof Value.Float64s all) {
      return Optional.of(all.values());
    }
    if (value instanceof Value.Bools all) {
      return Optional.of(all.values().stream().map(each -> each ? 1 : 0).toList());
    }
    if (value instanceof Value.Scalars all) {
      return Optional.of(all.values().stream().flatMap(each -> number(each).stream()).toList());
    }
    return number(value).map(List::of);
  }

  private static Optional<Number> number(Value value) {
    if (value instanceof Value.Bool flag) {
      return Optional.of(flag.value() ? 1 : 0);
    }
    if (value instanceof Value.Scalar.OfBool flag) {
      return Optional.of(flag.value() ? 1 : 0);
    }
    if (value instanceof Value.Float32 exact) {
      return Optional.of(exact.value());
    }
    if (value.asLong().isPresent()) {
      return Optional.of(value.asLong().getAsLong());
    }
    return value.asDouble().isPresent()
        ? Optional.of(value.asDouble().getAsDouble())
        : Optional.empty();
  }
}
