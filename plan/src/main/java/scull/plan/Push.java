package scull.plan;

import java.util.Optional;
import scull.plan.spec.Entry;

/**
 * How one program prepares a remote table's gradient for the table's rule.
 *
 * @param factor what the gradient is multiplied by
 * @param appliesRate whether it is also multiplied by the optimizer's current rate, because the
 *     servers know only fixed rates
 * @param perSample whether it is also multiplied by the batch size
 * @param counts where shows and clicks come from
 * @param training present if the trainer runs the optimizer
 */
public record Push(
    double factor,
    boolean appliesRate,
    boolean perSample,
    Optional<Entry.ShowClick> counts,
    Optional<RowTraining> training) {
  /** For a rule of the servers. */
  Push(double factor, boolean appliesRate, boolean perSample, Optional<Entry.ShowClick> counts) {
    this(factor, appliesRate, perSample, counts, Optional.empty());
  }

  /** For the program's own optimizer, which takes the gradient as it is. */
  Push(RowTraining training, Optional<Entry.ShowClick> counts) {
    this(1, false, false, counts, Optional.of(training));
  }
}
