package scull.passes.dense;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.OptionalDouble;
import scull.ir.OpRole;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.Optimizer;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.plan.DenseTable;
import scull.plan.ProgramPlan;
import scull.plan.model.Parameter;

/**
 * Takes data_norm's statistics from the optimizer, and has each batch's added to them.
 *
 * <pre>
 * count = adam(Param: count, Grad: count@GRAD)   =>   send(X: [count@GRAD, ...])
 * </pre>
 *
 * The servers' summary rule does the adding. In sync and geo mode, where trainers apply every
 * update themselves, two ops do the same.
 */
public record AccumulateSummaries(ProgramPlan plan) implements RolePass {
  @Override
  public Role apply(Role role) {
    if (plan.model().parameters().values().stream().noneMatch(Parameter::isSummary)) {
      return role;
    }
    Dataflow flow = Dataflow.of(role.main());
    Edit edit = new Edit(role.main(), plan.names().prefix());
    for (DenseTable table : plan.trainedDense()) {
      Emitter emit = edit.emitter(OpRole.OPTIMIZE);
      List<String> batchStatistics = new ArrayList<>();
      for (String name : table.parameters()) {
        OptionalDouble decay = requireNonNull(plan.model().parameters().get(name)).summaryDecay();
        if (decay.isPresent()) {
          flow.writers(name).stream()
              .filter(op -> Optimizer.isUpdate(flow.op(op)))
              .forEach(edit::remove);
          String ofBatch = unclipped(flow, edit, Slots.gradientOf(name));
          batchStatistics.add(ofBatch);
          if (!table.summary()) {
            emit.applyInto(
                name, Emitter.Binary.ADD, emit.scale(name, decay.getAsDouble()), ofBatch);
          }
        }
      }
      edit.append(
          table.summary()
              ? List.of(RemoteOps.sendDense(table.id(), table.context(), batchStatistics))
              : emit.take());
    }
    return role.withMain(edit.apply());
  }

  /** Clipping and decay overwrite a gradient in place, but must not touch a count. */
  private static String unclipped(Dataflow flow, Edit edit, String gradient) {
    Optional<Integer> firstUpdate =
        flow.writers(gradient).stream().filter(op -> Optimizer.isUpdate(flow.op(op))).findFirst();
    if (firstUpdate.isEmpty()) {
      return gradient;
    }
    Emitter emit = edit.emitter(OpRole.OPTIMIZE);
    String copy = emit.apply(Emitter.Unary.COPY, gradient);
    edit.insertBefore(firstUpdate.get(), emit.take());
    return copy;
  }
}
