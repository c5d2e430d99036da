package scull.ir.op;

import java.util.Optional;
import scull.ir.Op;
import scull.ir.Value;

/**
 * A view of an op at which sync trainers meet to combine a value, in place. The launcher carries it
 * out, between the runs of ops that it gives to Paddle.
 */
public record OverTrainers(Op op) {
  /** The attribute that names a variable: while that has no elements, the op gives zeros. */
  public static final String UNLESS_EMPTY = "scull_unless_empty";

  private static final String SUM = "sum_over_trainers";
  private static final String MEAN = "mean_over_trainers";
  private static final String ELEMENTS = "Elements";
  private static final String DIVISOR = "Divisor";
  private static final String SHARE = "Share";

  public static Optional<OverTrainers> of(Op op) {
    return op.type().equals(SUM) || op.type().equals(MEAN)
        ? Optional.of(new OverTrainers(op))
        : Optional.empty();
  }

  public static Op sum(String value) {
    return inPlace(SUM, value);
  }

  /** The sum, times this trainer's share. */
  public static Op shareOfSum(String value, String share) {
    return sum(value).withInput(SHARE, share);
  }

  /**
   * Weighs each trainer's value by how many elements a tensor has, and gives its share of those.
   */
  public static Op meanByElements(String value, String counted, String share) {
    return inPlace(MEAN, value).withInput(ELEMENTS, counted).withOutput(SHARE, share);
  }

  /** Weighs each trainer's value by its divisor, which becomes the sum of all. */
  public static Op meanByDivisor(String value, String divisor) {
    return inPlace(MEAN, value).withInput(DIVISOR, divisor).withOutput("DivisorOut", divisor);
  }

  public static Op unlessEmpty(Op op, String guard) {
    return op.with(UNLESS_EMPTY, Value.of(guard));
  }

  public String value() {
    return op.firstInput(Slots.X).orElse("");
  }

  /** Where a mean puts this trainer's share. */
  public Optional<String> share() {
    return op.firstOutput(SHARE);
  }

  /** Whether it does just what the other does. */
  public boolean isLike(Op other) {
    return op.type().equals(other.type())
        && op.inputs().equals(other.inputs())
        && op.outputs().equals(other.outputs());
  }

  private static Op inPlace(String type, String value) {
    return Op.of(type).withInput(Slots.X, value).withOutput(Slots.OUT, value);
  }
}
