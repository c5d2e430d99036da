package scull.plan.model;

import java.util.Comparator;
import java.util.Optional;
import scull.ir.OpRole;
import scull.ir.analysis.Dataflow;
import scull.ir.batch.Seeds;
import scull.ir.op.Slots;

/** Finds the loss. */
final class Losses {
  private Losses() {}

  /** The result of the first op that is marked as a loss, or else whatever is seeded with 1. */
  static Optional<String> find(Dataflow flow) {
    return flow.program().root().ops().stream()
        .filter(op -> op.role() == OpRole.LOSS)
        .flatMap(op -> op.outputNames().stream())
        .sorted(Comparator.comparing(name -> flow.writers(Slots.gradientOf(name)).isEmpty()))
        .findFirst()
        .or(() -> Seeds.losses(flow).findFirst());
  }
}
