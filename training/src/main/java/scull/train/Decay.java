package scull.train;

/** Weight decay as a term that is added to the gradient, after any clipping. */
public final class Decay {
  public static final Decay NONE = l2(0);

  final boolean isL1;
  final double coefficient;

  private Decay(boolean isL1, double coefficient) {
    this.isL1 = isL1;
    this.coefficient = Range.NOT_NEGATIVE.require("the coefficient of decay", coefficient);
  }

  /** Adds the weight's sign, times a coefficient. */
  public static Decay l1(double coefficient) {
    return new Decay(true, coefficient);
  }

  /** Adds the weight, times a coefficient. */
  public static Decay l2(double coefficient) {
    return new Decay(false, coefficient);
  }
}
