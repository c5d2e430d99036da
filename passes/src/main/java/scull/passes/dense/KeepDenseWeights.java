package scull.passes.dense;

import java.util.List;
import scull.ir.Op;
import scull.ir.edit.Edit;
import scull.ir.op.WeightTrade;
import scull.passes.Role;
import scull.passes.SpeedPass;
import scull.plan.Keeping;
import scull.plan.ProgramPlan;
import scull.plan.spec.Speedup;

/**
 * Has an async trainer train its dense weights in place, and trade them only after several steps.
 *
 * <pre>
 * w = adam(Param: w, ...)    =>   w = adam(Param: w, ...)
 *                                 trade_weights(X: [w])
 * </pre>
 *
 * It takes the tables that {@link Keeping} allows, and leaves the others to {@link
 * SendWeightChanges}.
 */
public record KeepDenseWeights(ProgramPlan plan) implements SpeedPass {
  @Override
  public Speedup speedup() {
    return Speedup.KEEP_DENSE_WEIGHTS;
  }

  @Override
  public String saving(Role before, Role after) {
    int updates = Keeping.updates(plan.spec());
    return (plan.spec().trainers() == 1 ? "most" : "up to " + (updates - 1) + " in " + updates)
        + " sends and pulls of the dense weights";
  }

  @Override
  public Role apply(Role role) {
    int updates = Keeping.updates(plan.spec());
    int samples = Keeping.samples(plan.spec());
    List<Op> trades =
        plan.dense().stream()
            .filter(table -> Keeping.allows(plan, table))
            .map(table -> WeightTrade.of(table.id(), table.parameters(), updates, samples))
            .toList();
    if (trades.isEmpty()) {
      return role;
    }
    Edit edit = new Edit(role.main(), plan.names().prefix());
    edit.append(trades);
    return role.withMain(edit.apply());
  }
}
