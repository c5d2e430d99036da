package scull.verify.step;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Level;

/** Gathers what one check finds. */
public final class Findings {
  private static final String AGAIN =
      "transpile the model again; if Scull wrote the job like this, please report it";

  static final DiagnosticType MESSAGE = DiagnosticType.error("check-message", "%s", AGAIN);
  static final DiagnosticType TABLE = DiagnosticType.error("check-table", "%s", AGAIN);
  static final DiagnosticType GRADIENT = DiagnosticType.error("check-gradient", "%s", AGAIN);
  static final DiagnosticType DEADLOCK = DiagnosticType.error("check-deadlock", "%s", AGAIN);
  static final DiagnosticType VALUE = DiagnosticType.error("check-value", "%s", AGAIN);
  static final DiagnosticType DIFFERENT = DiagnosticType.error("check-different", "%s", AGAIN);
  static final DiagnosticType UNKNOWN =
      DiagnosticType.warning(
          "check-unknown",
          "cannot tell whether this trains as its input does: %s",
          "compare the two by training them, as with run --compare");
  static final DiagnosticType MORE =
      DiagnosticType.notice("check-more", "%d more findings are not shown", "mend these first");

  private static final int MOST_SHOWN = 30;

  private final Set<Diagnostic> faults = new LinkedHashSet<>();
  private final Set<Diagnostic> differences = new LinkedHashSet<>();
  private final Set<Diagnostic> doubts = new LinkedHashSet<>();
  private final Set<Diagnostic> notes = new LinkedHashSet<>();
  private int compared;

  /** A message without a peer, or one that its peer would misread. */
  public void message(String place, String problem) {
    report(MESSAGE.with(problem).at(place));
  }

  /** A table that is missing, or not as its ops assume. */
  public void table(String place, String problem) {
    report(TABLE.with(problem).at(place));
  }

  /** A gradient that does not reach its update exactly once, and intact. */
  public void gradient(String place, String problem) {
    report(GRADIENT.with(problem).at(place));
  }

  public void deadlock(String place, String problem) {
    report(DEADLOCK.with(problem).at(place));
  }

  /** A variable that does not hold what its reader expects. */
  public void value(String place, String problem) {
    report(VALUE.with(problem).at(place));
  }

  public void different(String place, String problem) {
    differences.add(DIFFERENT.with(problem).at(place));
  }

  public void unknown(String place, String why) {
    doubts.add(UNKNOWN.with(why).at(place));
  }

  /** An error counts as a fault across roles. */
  public void report(Diagnostic diagnostic) {
    (diagnostic.level() == Level.ERROR ? faults : notes).add(diagnostic);
  }

  public void countComparison() {
    compared++;
  }

  boolean hasErrors() {
    return !faults.isEmpty() || !differences.isEmpty();
  }

  /** Roles that do not fit together cannot be called equal to anything. */
  public Report finish(boolean hasInput) {
    Report.Answer answer =
        !hasInput
            ? Report.Answer.NOT_COMPARED
            : !differences.isEmpty()
                ? Report.Answer.DIFFERENT
                : faults.isEmpty() && doubts.isEmpty()
                    ? Report.Answer.EQUAL
                    : Report.Answer.UNKNOWN;
    ImmutableList.Builder<Diagnostic> shown = ImmutableList.builder();
    int hidden = 0;
    for (Set<Diagnostic> group : List.of(faults, differences, doubts, notes)) {
      shown.addAll(Iterables.limit(group, MOST_SHOWN));
      hidden += Math.max(0, group.size() - MOST_SHOWN);
    }
    if (hidden > 0) {
      shown.add(MORE.with(hidden));
    }
    return new Report(faults.size(), answer, compared, shown.build());
  }
}
