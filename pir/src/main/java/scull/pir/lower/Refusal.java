package scull.pir.lower;

/** Ends the rule of an op that cannot be imported. Its message follows the op's name. */
final class Refusal extends RuntimeException {
  private static final long serialVersionUID = 1L;

  /**
   * @param condition such as {@code with a computed axis}; empty if the op has no rule at all
   */
  Refusal(String condition) {
    super(condition, null, false, false);
  }

  static void unless(boolean holds, String condition) {
    if (!holds) {
      throw new Refusal(condition);
    }
  }
}
