package scull.passes.push;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.Lookup;
import scull.ir.op.Optimizer;
import scull.ir.op.RemoteOps;
import scull.ir.op.RemoteOps.PushedSlot;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.plan.ProgramPlan;
import scull.plan.Push;
import scull.plan.RowTraining;
import scull.plan.SparseTable;
import scull.plan.model.Embedding;
import scull.plan.model.TableGradient;
import scull.plan.spec.Mode;

/**
 * Takes each remote table's gradient ops and optimizer out of the step, and pushes the gradient.
 *
 * <pre>
 * g0 = lookup_table_grad(Ids: x, Out@GRAD: a@GRAD)
 * g1 = lookup_table_grad(Ids: y, Out@GRAD: b@GRAD)   =>   distributed_push_sparse(Ids: [x, y]) of [a@GRAD, b@GRAD]
 * g = sum(X: [g0, g1])
 * emb = sgd(Param: emb, Grad: g)
 * </pre>
 *
 * There is one push for each padding. Ops that clip or decay the gradient stay, and work on the
 * batch's rows: see {@link BatchRows}. If rows hold their optimizer's state, there is one push,
 * which the pass train-rows then replaces.
 */
public record PushGradients(ProgramPlan plan) implements RolePass {
  static final DiagnosticType TOO_LATE =
      DiagnosticType.error(
          "pass-order",
          "push-gradients finds a table's gradient by its lookups, and these are already fused",
          "run it before fuse-lookups");

  @Override
  public Role apply(Role role) {
    if (role.main().allOps().anyMatch(op -> op.type().equals(RemoteOps.PULL))
        && role.main()
            .allOps()
            .flatMap(op -> Lookup.gradient(op).stream())
            .anyMatch(lookup -> plan.remote(lookup.table()).isPresent())) {
      throw new ScullException(TOO_LATE.with());
    }
    Dataflow flow = Dataflow.of(role.main());
    Edit edit = new Edit(role.main(), plan.names().prefix());
    Edit startup = new Edit(role.startup(), plan.names().prefix());
    PushWriter writer = new PushWriter(plan, edit, startup);
    for (Embedding embedding : Embedding.findAll(flow).values()) {
      if (plan.remote(embedding.name()).isEmpty()) {
        continue;
      }
      TableGradient gradient = embedding.gradient();
      gradient.parts().forEach(edit::remove);
      gradient.sums().forEach(edit::remove);
      gradient
          .optimizer()
          .ifPresent(
              optimizer -> {
                edit.remove(optimizer);
                push(embedding, flow, edit, writer);
              });
    }
    return role.with(edit, startup);
  }

  private void push(Embedding embedding, Dataflow flow, Edit edit, PushWriter writer) {
    SparseTable table = plan.remote(embedding.name()).orElseThrow();
    Push push = requireNonNull(plan.pushes().get(embedding.name()));
    TableGradient gradient = embedding.gradient();
    int optimizer = gradient.optimizer().orElseThrow();
    // The pass that runs the optimizer on the rows applies their decay too.
    List<Op> decay = push.training().map(RowTraining::decay).orElse(ImmutableList.of());
    List<Integer> processing = new ArrayList<>();
    for (int op : gradient.processing()) {
      if (decay.contains(flow.op(op))) {
        edit.remove(op);
      } else {
        processing.add(op);
      }
    }
    boolean processed = push.training().map(RowTraining::merged).orElse(!processing.isEmpty());
    int lastPart = Collections.max(gradient.parts());
    // Push as early as the gradient, its counts and its rate are known.
    int countsReady =
        push.counts().stream()
            .flatMap(counts -> Stream.of(counts.show(), counts.click()))
            .mapToInt(name -> flow.before(optimizer, name).writer())
            .max()
            .orElse(0);
    int position =
        processed || push.appliesRate() || push.training().isPresent()
            ? optimizer
            : Math.max(lastPart, countsReady);
    // A sync step moves its pushes to the very end.
    int usedAfter = processed ? lastPart : plan.mode() == Mode.SYNC ? flow.size() - 1 : position;
    List<Part> parts =
        gradient.parts().stream().map(op -> Part.of(flow, op, usedAfter, edit)).toList();

    Emitter emit = edit.emitter(OpRole.RPC);
    Optional<String> rate =
        new Optimizer(flow.op(optimizer)).rate().filter(name -> push.appliesRate());
    PushWriter.Target target = new PushWriter.Target(table, push, rate);
    if (processed) {
      BatchRows.Merged merged =
          new BatchRows(plan, table, flow, edit).rewrite(gradient, processing, parts);
      if (push.training().isPresent()) {
        PushedSlot slot = new PushedSlot(merged.ids(), push.training().get().gradient(), 0);
        writer.pushToTrain(emit, target, List.of(slot), merged.counts());
      } else {
        writer.pushMerged(emit, target, merged.ids(), new Optimizer(flow.op(optimizer)).gradient());
      }
    } else if (push.training().isPresent()) {
      List<PushedSlot> slots = parts.stream().map(part -> part.slot(table.width(), emit)).toList();
      writer.pushToTrain(emit, target, slots, Optional.empty());
    } else {
      writer.pushParts(
          emit,
          target,
          parts,
          embedding.lookups().stream()
                  .map(op -> new Lookup(flow.op(op)).padding())
                  .distinct()
                  .count()
              > 1);
    }
    edit.insertAfter(position, emit.take());
  }
}
