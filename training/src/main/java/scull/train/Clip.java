package scull.train;

import scull.ir.diagnostic.UsageException;
import scull.ir.spelling.Decimals;

/** A limit on gradients. Parameters that have the same object share one global norm. */
public final class Clip {
  public static final Clip NONE = new Clip(By.NOTHING, 0, 0);

  enum By {
    NOTHING,
    VALUE,
    NORM,
    GLOBAL_NORM
  }

  final By by;
  final double least;
  final double most;

  private Clip(By by, double least, double most) {
    this.by = by;
    this.least = least;
    this.most = most;
  }

  /** Keeps each element between two bounds. */
  public static Clip value(double min, double max) {
    if (Range.ANY.require("min", min) > Range.ANY.require("max", max)) {
      throw new UsageException(
          Range.OUTSIDE.with("min", Decimals.of(min), "a number that is not above max"));
    }
    return new Clip(By.VALUE, min, max);
  }

  /** Scales each gradient down to at most this length. */
  public static Clip norm(double most) {
    return new Clip(By.NORM, 0, Range.POSITIVE.require("the norm", most));
  }

  /** Scales all gradients down alike, to at most this length together. */
  public static Clip globalNorm(double most) {
    return new Clip(By.GLOBAL_NORM, 0, Range.POSITIVE.require("the norm", most));
  }
}
