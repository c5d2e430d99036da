package scull.ir.batch;

import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The length of an axis, or a number that may become one.
 *
 * <p>An axis that holds the batch reads as three nested ones: {@code outer}, {@code count} and
 * {@code inner}. Two batches, one below the other, have an outer size of 2. A batch that is
 * flattened with its 50 steps has an inner size of 50. Any other axis has only an inner size.
 */
record Extent(Size outer, @Nullable Count count, Size inner, Kind kind) {
  static final Extent ONE = of(1);
  static final Extent SAMPLES = of(Count.SAMPLES);

  enum Kind {
    PLAIN,
    /** The values are the same all along it, so it fits a batch in any order. */
    REPEATED,
    /** As long as the longest sequence of the batch. */
    PADDED
  }

  static Extent of(long length) {
    return of(Size.of(length));
  }

  static Extent of(Size length) {
    return new Extent(Size.ONE, null, length, Kind.PLAIN);
  }

  static Extent of(Count count) {
    return new Extent(Size.ONE, count, Size.ONE, Kind.PLAIN);
  }

  /** The product of the lengths, less any count. */
  static Size product(List<Extent> extents) {
    Size product = Size.ONE;
    for (Extent extent : extents) {
      product = product.times(extent.size());
    }
    return product;
  }

  /** The length, less any count. */
  Size size() {
    return outer.times(inner);
  }

  boolean isBatch() {
    return count != null;
  }

  boolean isPadded() {
    return kind == Kind.PADDED;
  }

  /** Whether its length differs from batch to batch. */
  boolean varies() {
    return isBatch() || isPadded();
  }

  boolean isKnown() {
    return !varies() && inner.isKnown();
  }

  boolean is(long length) {
    return !varies() && inner.is(length);
  }

  boolean isRepeated() {
    return kind == Kind.REPEATED || is(1);
  }

  /** Whether it holds the batch once, sample by sample. */
  boolean isInOrder() {
    return count != null && count.ordered() && outer.is(1);
  }

  boolean isPresumed() {
    return count != null && count.identity() instanceof Count.Presumed;
  }

  boolean isSelected() {
    return count != null && count.identity() instanceof Count.Selected;
  }

  boolean hasLengthOf(Extent other) {
    return Objects.equals(count, other.count)
        && isPadded() == other.isPadded()
        && size().equals(other.size());
  }

  long known() {
    Tie.unless(isKnown(), varies() ? Tie.SIZE : Tie.UNKNOWN);
    return inner.factor();
  }

  Extent as(Kind newKind) {
    return isPadded() || kind == newKind ? this : new Extent(outer, count, inner, newKind);
  }

  Extent plain() {
    return as(Kind.PLAIN);
  }

  Extent repeated() {
    return as(Kind.REPEATED);
  }

  Extent withSizes(Size newOuter, Size newInner) {
    return new Extent(newOuter, count, newInner, kind);
  }

  /** This axis, after an op has related the values along it. */
  Extent workedAlong() {
    Tie.unless(!varies(), isBatch() ? Tie.ACROSS : Tie.PADDING);
    return plain();
  }

  /** The axis that results when an op pairs this one's entries with the other's, or broadcasts. */
  Extent meet(Extent other) {
    if (equals(other) || other.is(1)) {
      return this;
    }
    if (is(1)) {
      return other;
    }
    Kind both = isRepeated() && other.isRepeated() ? Kind.REPEATED : Kind.PLAIN;
    if (!isBatch() && !other.isBatch()) {
      return (isPadded() || (other.isKnown() && !isKnown()) ? other : this).as(both);
    }
    if (!isBatch() || !other.isBatch()) {
      Tie.unless((isBatch() ? other : this).isRepeated(), Tie.PLACE);
      return isBatch() ? this : other;
    }
    if (isRepeated() != other.isRepeated()) {
      return isRepeated() ? other : this;
    }
    // Two counts that agree in every batch agree for each sample, as a sequence of one step does.
    boolean alike =
        count != null
            && other.count != null
            && outer.equals(other.outer)
            && (count.equals(other.count) || (count.ordered() && other.count.ordered()));
    Tie.unless(alike || isRepeated(), Tie.PAIRS);
    return (count != null && count.even() ? this : other).as(both);
  }
}
