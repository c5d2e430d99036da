package scull.ir.batch;

/**
 * A sum or a mean over the batch, or the batch's size as a real number.
 *
 * @param op the position in block 0 of the op that writes {@code name}
 * @param counted the variable that {@code weight} speaks of; empty for a sum
 */
public record Total(int op, String name, Weight weight, String counted) {
  /** How much a trainer's value counts towards that of the combined batch. */
  public enum Weight {
    /** A sum: the values are added up. */
    NONE,
    /** A mean, over as many values as an input of the op has elements. */
    ELEMENTS,
    /** A mean, whose divisor is an output of the op. */
    DIVISOR
  }
}
