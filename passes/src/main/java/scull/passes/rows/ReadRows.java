package scull.passes.rows;

import java.util.List;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.plan.ProgramPlan;
import scull.plan.SparseTable;
import scull.plan.facts.RowFormat.CatchUp;

/**
 * Turns each pull from a table whose rows hold their optimizer's state into a pull of the distinct
 * keys, from whose weights the lookups are served.
 *
 * <pre>
 *                                                     keys, at = unique(X: concat(X: [x, y]))
 * a, b = distributed_lookup_table(Ids: [x, y])   =>   stored = distributed_lookup_table(Ids: keys)
 *                                                     weights = (columns of stored) + (start of keys)
 *                                                     a, b = split(X: gather(X: weights, Index: at))
 * </pre>
 *
 * @param isTest whether the program only predicts. Then a hashed key without a row reads as zeros,
 *     and no row catches up, since the launcher has settled them all.
 */
public record ReadRows(ProgramPlan plan, boolean isTest) implements RolePass {
  public ReadRows(ProgramPlan plan) {
    this(plan, false);
  }

  @Override
  public Role apply(Role role) {
    Dataflow flow = Dataflow.of(role.main());
    Edit main = new Edit(role.main(), plan.names().prefix());
    Edit startup = new Edit(role.startup(), plan.names().prefix());
    for (int index = 0; index < flow.size(); index++) {
      Optional<SparseTable> table = pulledBy(plan, flow.op(index));
      if (table.isPresent()) {
        Matrices ops = Matrices.of(main, flow.op(index).role(), flow.op(index).device());
        BatchRead read = BatchRead.of(ops, RemoteOps.ids(flow.op(index)));
        read.spread(flow, index, weights(table.get(), read.keys().values(), ops, startup));
        main.replace(index, read.inPlaceOf(flow.op(index)));
      }
    }
    return role.with(main, startup);
  }

  /** The table of a pull that is still to be rewritten. */
  static Optional<SparseTable> pulledBy(ProgramPlan plan, Op op) {
    return Pull.of(op)
        .flatMap(pull -> plan.remote(pull.table()))
        .filter(table -> table.format().isPresent());
  }

  private String weights(SparseTable table, String keys, Matrices ops, Edit startup) {
    StoredRows rows = new StoredRows(table, ops);
    if (isTest || rows.format().catchUp() == CatchUp.NONE) {
      StoredRows.Block block = rows.read(keys, List.of(), !isTest || table.bounded());
      return rows.visible(block, block.parts().get(0));
    }
    RowOptimizer optimizer = RowOptimizer.of(plan, table, ops);
    optimizer.probes().declare(ops.edit(), startup);
    StoredRows.Block block = rows.read(keys, rows.format().state(), true);
    return rows.visible(block, optimizer.current(block, 1).get(0));
  }
}
