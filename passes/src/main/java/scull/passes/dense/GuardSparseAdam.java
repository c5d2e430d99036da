package scull.passes.dense;

import java.util.List;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.BasicOps;
import scull.ir.op.Lookup;
import scull.ir.op.Optimizer;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.plan.ProgramPlan;

/**
 * Puts the table's last row, with zeros, into every sparse gradient that Adam gets.
 *
 * <pre>
 *                                         last = lookup_table_v2_grad(Ids: 99, Out@GRAD: 0)
 * emb = adam(Grad: emb@GRAD)         =>   padded = sum(X: [emb@GRAD, last])
 *                                         emb = adam(Grad: padded)
 * </pre>
 *
 * Paddle's kernel walks the table and the gradient's rows together, and reads past the end of the
 * latter if they end first. It takes an absent row for zeros, so one more changes no result. Lazy
 * Adam walks only the gradient.
 */
public record GuardSparseAdam(ProgramPlan plan) implements RolePass {
  @Override
  public Role apply(Role role) {
    Edit edit = new Edit(role.main(), plan.names().prefix());
    List<Op> ops = role.main().root().ops();
    for (int index = 0; index < ops.size(); index++) {
      Optional<Optimizer> adam =
          Optimizer.of(ops.get(index))
              .filter(found -> found.hasAdamKernel() && !found.isLazy())
              .filter(found -> edit.var(found.gradient()).isSparse())
              .filter(found -> edit.tensor(found.parameter()).rank() == 2);
      if (adam.isPresent()) {
        edit.replace(index, guarded(adam.get(), edit));
      }
    }
    return role.withMain(edit.apply());
  }

  private static List<Op> guarded(Optimizer adam, Edit edit) {
    Emitter emit = edit.emitter(adam.op().role()).on(adam.op().device());
    TensorType table = edit.tensor(adam.parameter());
    TensorType rows = TensorType.of(edit.tensor(adam.gradient()).dataType(), table.shape());
    String id = emit.constant(DataType.INT64, (double) (table.shape().get(0) - 1), 1);
    String zeros = emit.constant(rows.dataType(), 0, 1, table.shape().get(1));
    String last = sparseTemporary(edit, "last_row", rows);
    String padded = sparseTemporary(edit, "padded", rows);
    emit.add(Lookup.sparseGradientOfVector(adam.parameter(), id, zeros, last));
    emit.add(BasicOps.sum(List.of(adam.gradient(), last), padded));
    emit.add(adam.withGradient(padded));
    return emit.take();
  }

  private static String sparseTemporary(Edit edit, String hint, TensorType type) {
    String name = edit.temporary(hint, type);
    edit.declare(Var.of(name, VarType.of(VarType.Kind.SELECTED_ROWS, type)));
    return name;
  }
}
