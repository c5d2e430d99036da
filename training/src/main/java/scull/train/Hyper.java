package scull.train;

import java.util.Locale;

/** A number or a switch of an optimizer. Each is named after the argument in Paddle. */
public enum Hyper {
  BETA1(Range.BELOW_ONE),
  BETA2(Range.BELOW_ONE),
  EPSILON(Range.NOT_NEGATIVE),
  MOMENTUM(Range.NOT_NEGATIVE),
  RHO(Range.BELOW_ONE),
  RESCALE_GRAD(Range.NOT_NEGATIVE),
  INITIAL_ACCUMULATOR_VALUE(Range.NOT_NEGATIVE),
  LAZY_MODE(Range.SWITCH),
  USE_NESTEROV(Range.SWITCH),
  CENTERED(Range.SWITCH),
  /** Multiplies the rate, also a scheduled one. Every optimizer has it. */
  RATE_FACTOR(Range.NOT_NEGATIVE),
  /** AdamW's {@code weight_decay}, which shrinks the weights and is no part of the gradient. */
  DECOUPLED_DECAY(Range.NOT_NEGATIVE);

  private final Range range;

  Hyper(Range range) {
    this.range = range;
  }

  /** Such as {@code lazy_mode}. */
  public String label() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** Whether it is on or off, and not a number. */
  public boolean isSwitch() {
    return range == Range.SWITCH;
  }

  /** Whether it must be below 1. */
  public boolean isShare() {
    return range == Range.BELOW_ONE;
  }

  double require(double value) {
    return range.require(label(), value);
  }
}
