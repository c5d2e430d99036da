package scull.ir.batch;

import com.google.common.collect.ImmutableMultiset;
import com.google.common.collect.Multisets;
import com.google.common.math.LongMath;
import java.util.Optional;

/** A whole number that is the same for every batch: a factor, times some that are not known. */
record Size(long factor, ImmutableMultiset<Unknown> unknowns) {
  static final Size ONE = of(1);

  private static final int MOST_UNKNOWNS = 16;

  /** Named for where it arose, so that a second visit to a loop's body gives the same one. */
  record Unknown(Object origin, int ordinal) {}

  static Size of(long factor) {
    return new Size(factor, ImmutableMultiset.of());
  }

  static Size unknown(Object origin, int ordinal) {
    return new Size(1, ImmutableMultiset.of(new Unknown(origin, ordinal)));
  }

  boolean isKnown() {
    return unknowns.isEmpty();
  }

  boolean is(long number) {
    return factor == number && isKnown();
  }

  Size times(Size other) {
    if (is(1) || other.is(1)) {
      return is(1) ? other : this;
    }
    long product = LongMath.saturatedMultiply(factor, other.factor);
    Tie.unless(
        product != Long.MAX_VALUE
            && product != Long.MIN_VALUE
            && unknowns.size() + other.unknowns.size() <= MOST_UNKNOWNS,
        Tie.UNKNOWN);
    return product == 0 || (isKnown() && other.isKnown())
        ? of(product)
        : new Size(product, ImmutableMultiset.copyOf(Multisets.sum(unknowns, other.unknowns)));
  }

  /** Empty unless the quotient is whole, whatever the unknowns are. */
  Optional<Size> over(Size other) {
    if (other.factor == 0
        || factor % other.factor != 0
        || (factor != 0 && !Multisets.containsOccurrences(unknowns, other.unknowns))) {
      return Optional.empty();
    }
    return Optional.of(
        new Size(
            factor / other.factor,
            ImmutableMultiset.copyOf(Multisets.difference(unknowns, other.unknowns))));
  }

  /** Empty unless both have the same unknowns. */
  Optional<Size> plus(Size other) {
    if (is(0) || other.is(0)) {
      return Optional.of(is(0) ? other : this);
    }
    long sum = LongMath.saturatedAdd(factor, other.factor);
    return unknowns.equals(other.unknowns)
        ? Optional.of(sum == 0 ? of(0) : new Size(sum, unknowns))
        : Optional.empty();
  }
}
