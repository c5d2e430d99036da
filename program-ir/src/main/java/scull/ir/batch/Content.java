package scull.ir.batch;

import com.google.common.collect.ImmutableList;
import java.util.List;

/** What is known of a tensor's elements. */
sealed interface Content {
  int MOST_NUMBERS = 16;

  enum Values implements Content {
    ANY,
    ZEROS,
    /** Zero wherever a padded axis is past the end of a sample's sequence. */
    ZERO_PADDED
  }

  /** Every element of a small tensor, such as a shape. */
  record Numbers(ImmutableList<Extent> elements) implements Content {}

  /**
   * Indices into a batch that has {@code stride} rows for each sample. Each points at a row of its
   * own sample.
   *
   * @param firstColumn whether that holds only of the first entry along the last axis
   */
  record Positions(Size stride, boolean firstColumn) implements Content {}

  static Content numbers(List<Extent> elements) {
    if (elements.size() <= MOST_NUMBERS) {
      return new Numbers(ImmutableList.copyOf(elements));
    }
    Tie.unless(elements.stream().noneMatch(Extent::varies), Tie.SIZE);
    return Values.ANY;
  }

  /** Whether a sample would see other values in another batch. */
  default boolean varies() {
    return this instanceof Positions
        || (this instanceof Numbers numbers && numbers.elements.stream().anyMatch(Extent::varies));
  }

  default boolean isZero() {
    return this == Values.ZEROS
        || (this instanceof Numbers numbers
            && numbers.elements.stream().allMatch(element -> element.is(0)));
  }

  default boolean isZeroPadded() {
    return this == Values.ZERO_PADDED || isZero();
  }

  /** What remains known when the elements keep their order, in another shape. */
  default Content reshaped() {
    return this instanceof Numbers ? this : moved();
  }

  /** What remains known when elements are picked, repeated or put in another order. */
  default Content moved() {
    if (this instanceof Numbers) {
      Tie.unless(!varies(), Tie.SIZE);
      return isZero() ? Values.ZEROS : Values.ANY;
    }
    Tie.unless(!(this instanceof Positions positions && positions.firstColumn), Tie.PLACE);
    return this;
  }
}
