package scull.verify.step;

import com.google.common.collect.ImmutableList;
import scull.ir.diagnostic.Diagnostic;

/**
 * What a check has found.
 *
 * @param faults the number of faults across roles
 * @param compared the number of values that were compared with the input's
 */
public record Report(
    int faults, Answer answer, int compared, ImmutableList<Diagnostic> diagnostics) {
  /** How a step of the job compares with a step of its input. */
  public enum Answer {
    EQUAL,
    DIFFERENT,
    UNKNOWN,
    /** No input was given. */
    NOT_COMPARED
  }

  public boolean passes() {
    return faults == 0 && (answer == Answer.EQUAL || answer == Answer.NOT_COMPARED);
  }
}
