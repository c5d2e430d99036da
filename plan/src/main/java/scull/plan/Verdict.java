package scull.plan;

import com.google.common.collect.ImmutableList;
import java.util.Comparator;
import java.util.Locale;
import scull.ir.Api;
import scull.plan.facts.Deviation;
import scull.plan.facts.Home;

/**
 * How faithfully a parameter's update is the one that the user wrote.
 *
 * @param reason why it lives in its home
 * @param differences empty if it is exact
 */
@Api
public record Verdict(
    String parameter, Home home, String reason, ImmutableList<Difference> differences) {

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
  public record Difference(
      Fidelity fidelity, Deviation deviation, String how, String location, String wayOut) {
    public static Difference approximate(
        Deviation deviation, String how, String location, String wayOut) {
      return new Difference(Fidelity.APPROXIMATE, deviation, how, location, wayOut);
    }

    public static Difference unsupported(String how, String location, String wayOut) {
      return new Difference(
          Fidelity.UNSUPPORTED, Deviation.of(Deviation.Kind.REFUSED), how, location, wayOut);
    }
  }

  public Fidelity fidelity() {
    return differences.stream()
        .map(Difference::fidelity)
        .max(Comparator.naturalOrder())
        .orElse(Fidelity.EXACT);
  }
}
