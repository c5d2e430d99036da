package scull.passes.dense;

import java.util.List;
import scull.ir.Op;
import scull.ir.edit.Edit;
import scull.ir.op.WeightTrade;
import scull.passes.Role;
import scull.passes.SpeedPass;
import scull.plan.ProgramPlan;
import scull.plan.spec.Speedup;

/**
 * Has a trainer train its dense weights in place. The launcher trades their changes between steps,
 * and needs no server for that if all trainers are on one machine.
 *
 * <pre>
 * w = adam(Param: w, ...)    =>   w = adam(Param: w, ...)
 *                                 trade_weights(X: [w])
 * </pre>
 *
 * Paddle's own loop cannot do so, and gets {@link SendWeightChanges}.
 */
public record KeepDenseWeights(ProgramPlan plan) implements SpeedPass {
  @Override
  public Speedup speedup() {
    return Speedup.KEEP_DENSE_WEIGHTS;
  }

  @Override
  public String saving(Role before, Role after) {
    return "copying the dense weights, and on one machine most of their traffic";
  }

  @Override
  public Role apply(Role role) {
    List<Op> trades =
        plan.dense().stream()
            .filter(plan::keeps)
            .map(table -> WeightTrade.of(table.id(), table.parameters()))
            .toList();
    if (trades.isEmpty()) {
      return role;
    }
    Edit edit = new Edit(role.main(), plan.names().prefix());
    edit.append(trades);
    return role.withMain(edit.apply());
  }
}
