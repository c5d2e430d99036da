package scull.ir.op;

import com.google.common.collect.ImmutableList;
import java.util.List;
import java.util.Optional;
import scull.ir.Op;

/**
 * A view of {@code data_norm}. The "gradients" that its gradient op gives for the running count,
 * sum and sum of squares are those statistics of the batch, to be accumulated.
 */
public record DataNorm(Op op) {
  private static final ImmutableList<String> STATISTICS =
      ImmutableList.of("BatchSize", "BatchSum", "BatchSquareSum");

  public static Optional<DataNorm> forward(Op op) {
    return op.type().equals("data_norm") ? Optional.of(new DataNorm(op)) : Optional.empty();
  }

  public static boolean isGradient(Op op) {
    return op.type().equals("data_norm_grad");
  }

  /** Whether a gradient op lists the variable as an output only because it is a statistic. */
  public static boolean carries(Op op, String name) {
    return isGradient(op) && STATISTICS.stream().anyMatch(slot -> op.output(slot).contains(name));
  }

  public List<String> statistics() {
    return STATISTICS.stream().flatMap(slot -> op.input(slot).stream()).toList();
  }

  public double decay() {
    return op.number("summary_decay_rate", 0.9999999);
  }
}
