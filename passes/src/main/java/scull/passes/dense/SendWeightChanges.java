package scull.passes.dense;

import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import scull.ir.OpRole;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.edit.Emitter.Binary;
import scull.ir.op.RemoteOps;
import scull.ir.op.WeightTrade;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.passes.StoredValues;
import scull.plan.DenseTable;
import scull.plan.Names;
import scull.plan.ProgramPlan;

/**
 * Wraps the step so that dense weights come from the servers, and their changes go back.
 *
 * <pre>
 *                                 start = assign(X: received)
 *                                 w = assign(X: start)
 * w = adam(Param: w, ...)    =>   w = adam(Param: w, ...)
 *                                 change = elementwise_sub(X: w, Y: start)
 *                                 received = elementwise_add(X: received, Y: change)
 *                                 send(X: [change])
 * </pre>
 *
 * The user's optimizer stays, whatever it is. Pulls land in a buffer of their own because Paddle
 * makes them from another thread, and one that fell inside the step would count as a change.
 */
public record SendWeightChanges(ProgramPlan plan) implements RolePass {
  @Override
  public Role apply(Role role) {
    Names names = plan.names();
    Edit main = new Edit(role.main(), names.prefix());
    Edit startup = new Edit(role.startup(), names.prefix());
    Emitter begin = main.emitter(OpRole.FORWARD);
    Emitter end = main.emitter(OpRole.OPTIMIZE);
    Set<Integer> traded =
        role.main().root().ops().stream()
            .filter(op -> op.type().equals(WeightTrade.TYPE))
            .map(RemoteOps::tableId)
            .collect(Collectors.toSet());
    for (DenseTable table : plan.trainedDense()) {
      if (table.summary() || traded.contains(table.id())) {
        continue;
      }
      for (String weight : table.parameters()) {
        TensorType type = main.tensor(weight);
        String received = StoredValues.declare(main, startup, names.received(weight), type, 0);
        String start = begin.apply(Emitter.Unary.COPY, received);
        begin.copyInto(weight, start);
        main.declare(Var.of(names.change(weight), type));
        end.applyInto(names.change(weight), Binary.SUBTRACT, weight, start);
        end.applyInto(received, Binary.ADD, received, names.change(weight));
        if (plan.spec().threads() > 1) {
          // Only what is not persistable is private to a thread.
          main.declare(main.var(weight).with(Var.Flag.PERSISTABLE, false));
        }
      }
      main.prepend(begin.take());
      main.append(end.take());
      main.append(
          List.of(
              RemoteOps.sendDense(
                  table.id(),
                  table.context(),
                  table.parameters().stream().map(names::change).toList())));
    }
    return role.with(main, startup);
  }
}
