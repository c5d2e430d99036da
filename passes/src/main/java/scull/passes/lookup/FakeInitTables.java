package scull.passes.lookup;

import java.util.List;
import scull.ir.TensorType;
import scull.ir.VarType;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.op.RemoteOps;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.plan.ProgramPlan;

/**
 * Frees the trainer from holding remote tables, and makes the tables that it does hold plain
 * tensors.
 *
 * <pre>
 * emb = uniform_random() {shape: [1000000, 8]}   =>   emb = fake_init() {shape: [1000000, 8]}
 * </pre>
 *
 * A pull reads only the width of its table. A {@code sparse_embedding} weight is declared as
 * selected rows, of which it has none, so a local lookup in it would fail.
 */
public record FakeInitTables(ProgramPlan plan) implements RolePass {
  @Override
  public Role apply(Role role) {
    Edit main = new Edit(role.main(), plan.names().prefix());
    Edit startup = new Edit(role.startup(), plan.names().prefix());
    Dataflow initial = Dataflow.of(role.startup());
    for (String name : plan.model().embeddings().keySet()) {
      if (!main.declares(name)) {
        continue;
      }
      TensorType type = main.tensor(name);
      if (plan.remote(name).isPresent()) {
        initial.writers(name).forEach(startup::remove);
        startup.declare(main.var(name));
        startup.append(
            List.of(
                RemoteOps.fakeInit(
                    name, List.of(Math.max(1, type.shape().get(0)), type.shape().get(1)))));
      } else {
        main.declare(main.var(name).withType(VarType.dense(type)));
        startup.declare(main.var(name));
      }
    }
    return role.with(main, startup);
  }
}
