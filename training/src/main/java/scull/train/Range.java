package scull.train;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.spelling.Decimals;

/** The values that a setting may take. Paddle keeps them all in 32-bit floats. */
enum Range {
  ANY("a finite number"),
  NOT_NEGATIVE("a number that is 0 or more"),
  POSITIVE("a number above 0"),
  BELOW_ONE("a number that is 0 or more, and below 1"),
  SWITCH("true or false");

  static final DiagnosticType OUTSIDE =
      DiagnosticType.error("optimizer-value", "%s cannot be %s", "give %3$s");

  private final String description;

  Range(String description) {
    this.description = description;
  }

  @CanIgnoreReturnValue
  double require(String what, double value) {
    float stored = (float) value;
    boolean fits =
        switch (this) {
          case ANY -> true;
          case NOT_NEGATIVE -> value >= 0;
          case POSITIVE -> stored > 0;
          case BELOW_ONE -> value >= 0 && stored < 1;
          case SWITCH -> value == 0 || value == 1;
        };
    if (!fits || !Float.isFinite(stored)) {
      throw new UsageException(OUTSIDE.with(what, Decimals.of(value), description));
    }
    return value;
  }
}
