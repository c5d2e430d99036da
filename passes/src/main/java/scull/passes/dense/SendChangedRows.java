package scull.passes.dense;

import scull.ir.edit.Edit;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.plan.ProgramPlan;

/**
 * Tells the geo communicator which rows of each geo table the step has changed.
 *
 * <pre>
 * emb = sgd(Param: emb, Grad: emb@GRAD)   =>   emb = sgd(Param: emb, Grad: emb@GRAD)
 *                                              send(X: [emb@GRAD]) {is_sparse: 1}
 * </pre>
 */
public record SendChangedRows(ProgramPlan plan) implements RolePass {
  @Override
  public Role apply(Role role) {
    Edit edit = new Edit(role.main(), plan.names().prefix());
    edit.append(
        plan.sparse().values().stream()
            .filter(table -> !table.holding().trainersPullRows())
            .map(table -> RemoteOps.sendChangedRows(table.id(), Slots.gradientOf(table.name())))
            .toList());
    return role.withMain(edit.apply());
  }
}
