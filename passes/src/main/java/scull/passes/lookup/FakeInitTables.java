package scull.passes.lookup;

import java.util.List;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.op.RemoteOps;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.plan.ProgramPlan;
import scull.plan.SparseTable;

/**
 * Frees the trainer from holding remote tables, since a pull reads only the width of its table.
 *
 * <pre>
 * emb = uniform_random() {shape: [1000000, 8]}   =&gt;   emb = fake_init() {shape: [1000000, 8]}
 * </pre>
 *
 * The other tables are prepared first: see {@link HoldLocalTables}.
 */
public record FakeInitTables(ProgramPlan plan) implements RolePass {
  @Override
  public Role apply(Role input) {
    Role role = new HoldLocalTables(plan).apply(input);
    Dataflow flow = Dataflow.of(role.main());
    Dataflow initial = Dataflow.of(role.startup());
    Edit startup = new Edit(role.startup(), plan.names().prefix());
    for (SparseTable table : plan.sparse().values()) {
      flow.var(table.name())
          .filter(var -> table.holding().trainersPullRows())
          .ifPresent(
              var -> {
                initial.writers(table.name()).forEach(startup::remove);
                startup.declare(var);
                startup.append(
                    List.of(
                        RemoteOps.fakeInit(
                            table.name(),
                            List.of(Math.max(1, table.rows()), (long) table.width()))));
              });
    }
    return new Role(role.name(), role.main(), startup.apply());
  }
}
