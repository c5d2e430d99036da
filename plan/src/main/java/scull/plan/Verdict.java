package scull.plan;

import com.google.common.collect.ImmutableList;
import java.util.Comparator;
import java.util.Locale;
import scull.ir.Api;

/**
 * How faithfully a parameter's update is the one that the user wrote.
 *
 * @param home where it lives, such as {@code sparse table 0}
 * @param reason why it lives there; empty if the planner gives none
 * @param differences empty if it is exact
 */
@Api
public record Verdict(
    String parameter, String home, String reason, ImmutableList<Difference> differences) {
  public Verdict(String parameter, String home, ImmutableList<Difference> differences) {
    this(parameter, home, "", differences);
  }

  /** From best to worst. */
  public enum Fidelity {
    EXACT,
    APPROXIMATE,
    UNSUPPORTED;

    public String label() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  /**
   * One way in which the job departs from the program.
   *
   * @param location the op or the line of job.yaml that causes it
   */
  public record Difference(Fidelity fidelity, String how, String location, String wayOut) {
    public static Difference approximate(String how, String location, String wayOut) {
      return new Difference(Fidelity.APPROXIMATE, how, location, wayOut);
    }

    public static Difference unsupported(String how, String location, String wayOut) {
      return new Difference(Fidelity.UNSUPPORTED, how, location, wayOut);
    }
  }

  public Fidelity fidelity() {
    return differences.stream()
        .map(Difference::fidelity)
        .max(Comparator.naturalOrder())
        .orElse(Fidelity.EXACT);
  }
}
