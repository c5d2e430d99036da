package scull.ir.op;

import java.util.List;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Value;

/**
 * Scull's own op for dense weights that a step trains in place. {@code X} are all those of one
 * table. Before the next step, the launcher hands on how far this one has moved them, and adds what
 * other trainers have handed on.
 */
public final class WeightTrade {
  public static final String TYPE = "trade_weights";

  private WeightTrade() {}

  public static Op of(int table, List<String> weights) {
    return Op.of(TYPE)
        .withInput(Slots.X, weights)
        .with("table_id", Value.of(table))
        .withRole(OpRole.RPC);
  }
}
