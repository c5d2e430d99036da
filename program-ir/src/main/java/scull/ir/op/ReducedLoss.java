package scull.ir.op;

import com.google.common.collect.ImmutableSet;
import java.util.Optional;
import scull.ir.Op;

/** A view of a loss op that adds up its samples' losses itself, as {@code nll_loss} can. */
public record ReducedLoss(Op op) {
  private static final String REDUCTION = "reduction";
  private static final ImmutableSet<String> REDUCING = ImmutableSet.of("mean", "batchmean", "sum");

  public static Optional<ReducedLoss> of(Op op) {
    return REDUCING.contains(op.text(REDUCTION))
        ? Optional.of(new ReducedLoss(op))
        : Optional.empty();
  }

  public boolean sums() {
    return op.text(REDUCTION).equals("sum");
  }

  /** Whether its mean divides by a total that depends on the labels, and not by the batch size. */
  public boolean weighsSamples() {
    return op.firstInput("Weight").isPresent() || op.integer("ignore_index", -1) >= 0;
  }
}
