package scull.plan.yaml;

/** The values that a real-valued setting may take. Paddle keeps them all in 32-bit floats. */
enum Interval {
  NOT_NEGATIVE("a number that is 0 or more"),
  POSITIVE("a number above 0"),
  FRACTION("a number above 0 and at most 1"),
  BELOW_ONE("a number that is 0 or more, and below 1"),
  ANY("a number");

  private final String description;

  Interval(String description) {
    this.description = description;
  }

  String description() {
    return description;
  }

  boolean contains(double value) {
    float stored = (float) value;
    return switch (this) {
      case NOT_NEGATIVE -> value >= 0 && Float.isFinite(stored);
      case POSITIVE -> stored > 0 && Float.isFinite(stored);
      case FRACTION -> stored > 0 && value <= 1;
      case BELOW_ONE -> value >= 0 && stored < 1;
      case ANY -> Float.isFinite(stored);
    };
  }
}
