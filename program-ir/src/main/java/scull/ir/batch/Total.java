package scull.ir.batch;

import java.util.Map;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.op.OpTraits;
import scull.ir.op.OverTrainers;
import scull.ir.op.Slots;

/**
 * A sum or a mean over the batch, or the batch's size as a real number.
 *
 * @param type that of the op that writes {@code name}
 * @param counted the variable that {@code weight} speaks of; empty for a sum
 */
public record Total(String type, String name, Weight weight, String counted) {
  /** How much a trainer's value counts towards that of the combined batch. */
  public enum Weight {
    /** A sum: the values are added up. */
    NONE,
    /** A mean, over as many values as an input of the op has elements. */
    ELEMENTS,
    /** A mean, whose divisor is an output of the op. */
    DIVISOR
  }

  /** The total whose gradient this op takes back to the samples, if that is the named input. */
  public static Optional<Total> differentiatedBy(Op op, String input, Map<String, Total> byName) {
    return Slots.differentiated(input)
        .map(byName::get)
        .filter(total -> OpTraits.forwardType(op).equals(Optional.of(total.type)));
  }

  /**
   * The op that turns a trainer's total into that of the combined batch.
   *
   * @param share where a mean over elements puts the trainer's share of them
   */
  public Op combination(String share) {
    return switch (weight) {
      case NONE -> OverTrainers.sum(name);
      case ELEMENTS -> OverTrainers.meanByElements(name, counted, share);
      case DIVISOR -> OverTrainers.meanByDivisor(name, counted);
    };
  }

  /**
   * The gradient op of a mean divides by the trainer's own elements, which the share makes good.
   */
  public Op gradientCombination(String gradient, String share) {
    return weight == Weight.ELEMENTS
        ? OverTrainers.shareOfSum(gradient, share)
        : OverTrainers.sum(gradient);
  }
}
