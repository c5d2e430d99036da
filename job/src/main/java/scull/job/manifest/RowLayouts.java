package scull.job.manifest;

import scull.plan.facts.RuleKind;
import scull.serialization.checkpoint.RowLayout;

/** Joins the plan's rules to Paddle's formats, whose modules do not see each other. */
public final class RowLayouts {
  private RowLayouts() {}

  public static RowLayout of(int width, boolean countsShows, RuleKind rule) {
    return new RowLayout(
        width,
        countsShows,
        switch (rule) {
          case SGD -> RowLayout.Rule.SGD;
          case ADAM -> RowLayout.Rule.ADAM;
          case ADAGRAD -> RowLayout.Rule.ADAGRAD;
        });
  }
}
