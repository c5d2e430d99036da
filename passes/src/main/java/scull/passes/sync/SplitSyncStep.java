package scull.passes.sync;

import com.google.common.collect.Comparators;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.Optimizer;
import scull.ir.op.OverTrainers;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.passes.StoredValues;
import scull.plan.ProgramPlan;
import scull.plan.model.BatchUse;

/**
 * Sorts the ops of a step into {@link Segment}s, so that trainers can combine their gradients
 * between the backward pass and the optimizers.
 *
 * <p>A mean loss is also weighted by the trainer's share of the combined batch. The gradients of
 * all trainers then add up to the gradient of that batch, even when their batches differ in size.
 *
 * <pre>
 * loss@GRAD = fill_constant()        compute:  loss@GRAD = fill_constant()
 * w@GRAD = mul_grad(...)                       loss@GRAD = elementwise_mul(X: loss@GRAD, Y: batch_share)
 * distributed_push_sparse(...)  =>             w@GRAD = mul_grad(...)
 * w = sgd(Grad: w@GRAD)              update:   w = sgd(Grad: w@GRAD)
 *                                    push:     distributed_push_sparse(...)
 * </pre>
 */
public record SplitSyncStep(ProgramPlan plan) implements RolePass {
  @Override
  public Role apply(Role input) {
    Role role = weighted(input);
    Dataflow flow = Dataflow.of(role.main());
    Segment[] segments = assign(flow);
    int[] phases = phases(flow);
    List<Op> ops =
        IntStream.range(0, flow.size())
            .boxed()
            .sorted(
                Comparator.<Integer, Segment>comparing(op -> segments[op])
                    .thenComparing(op -> segments[op] == Segment.COMPUTE ? phases[op] : 0))
            .map(op -> flow.op(op).with(Segment.ATTRIBUTE, Value.of(segments[op].label())))
            .toList();
    return role.withMain(role.main().withRootOps(ops));
  }

  private Role weighted(Role role) {
    Dataflow flow = Dataflow.of(role.main());
    Edit main = new Edit(role.main(), plan.names().prefix());
    Edit startup = new Edit(role.startup(), plan.names().prefix());
    for (BatchUse.Seed seed : plan.batchUse().seeds()) {
      String gradient = seed.gradient();
      // Where totals are combined, every trainer has the whole loss, be it a mean or a sum.
      boolean isShared =
          plan.combinesTotals()
              ? !plan.batchUse().analysis().unreduced().contains(seed.loss())
              : seed.ofMean();
      if (isShared && !flow.writers(gradient).isEmpty()) {
        String share =
            StoredValues.declare(
                main, startup, plan.names().batchShare(), TensorType.of(DataType.FLOAT32), 1);
        Emitter emit = main.emitter(OpRole.BACKWARD);
        emit.applyInto(
            gradient,
            Emitter.Binary.MULTIPLY,
            gradient,
            emit.cast(share, main.tensor(gradient).dataType()));
        main.insertAfter(flow.writers(gradient).get(0), emit.take());
      }
    }
    return role.with(main, startup);
  }

  /**
   * Trainers meet in the odd phases. Each op is in the first that it can be, so that the totals
   * which do not depend on each other stand together, and take one meeting.
   */
  private static int[] phases(Dataflow flow) {
    int[] phases = new int[flow.size()];
    if (flow.program().root().ops().stream().allMatch(op -> OverTrainers.of(op).isEmpty())) {
      return phases;
    }
    for (int op = 0; op < flow.size(); op++) {
      int after =
          flow.dependencies(op).stream().mapToInt(each -> phases[each.op()]).max().orElse(0);
      phases[op] = OverTrainers.of(flow.op(op)).isPresent() ? after | 1 : after + after % 2;
    }
    return phases;
  }

  /**
   * No op comes before one that it depends on, and each is as near its role's segment as that
   * allows.
   */
  private static Segment[] assign(Dataflow flow) {
    Segment[] latest = new Segment[flow.size()];
    Segment[] segments = new Segment[flow.size()];
    Arrays.fill(latest, Segment.PUSH);
    // An op of the update that the forward or backward pass needs, such as a step counter, runs
    // early.
    for (int op = flow.size() - 1; op >= 0; op--) {
      if (flow.op(op).role().isBackward() || flow.op(op).role() == OpRole.LOSS) {
        latest[op] = Segment.COMPUTE;
      }
      if (latest[op] == Segment.COMPUTE) {
        flow.dependencies(op).forEach(dependency -> latest[dependency.op()] = Segment.COMPUTE);
      }
    }
    for (int index = 0; index < flow.size(); index++) {
      Op op = flow.op(index);
      Segment own =
          op.role() == OpRole.RPC
              ? Segment.PUSH
              : Optimizer.isUpdate(op) ? Segment.UPDATE : Segment.COMPUTE;
      segments[index] =
          flow.dependencies(index).stream()
              .map(dependency -> segments[dependency.op()])
              .reduce(Comparators.min(own, latest[index]), Comparators::max);
    }
    return segments;
  }
}
