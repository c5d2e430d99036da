package scull.ir.op;

import java.util.List;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Value;

/**
 * Scull's own op for the dense weights that a trainer keeps between steps. {@code X} are all those
 * of one table. Once they are due, the launcher sends how far they have moved since the last trade,
 * and sets them to the servers' values plus that change. It does so after the step.
 */
public final class WeightTrade {
  public static final String TYPE = "trade_weights";

  /** They are due after so many steps, or so many samples, whichever comes first. */
  public static final String UPDATES = "updates";

  public static final String SAMPLES = "samples";

  private WeightTrade() {}

  public static Op of(int table, List<String> weights, int updates, int samples) {
    return Op.of(TYPE)
        .withInput(Slots.X, weights)
        .with("table_id", Value.of(table))
        .with(UPDATES, Value.of(updates))
        .with(SAMPLES, Value.of(samples))
        .withRole(OpRole.RPC);
  }
}
