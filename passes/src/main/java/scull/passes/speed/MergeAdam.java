package scull.passes.speed;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import scull.ir.Op;
import scull.ir.Slot;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Wording;
import scull.ir.op.Batched;
import scull.ir.op.Optimizer;
import scull.ir.shape.MergedAdam;
import scull.passes.Role;
import scull.passes.SpeedPass;
import scull.passes.sync.Segment;
import scull.plan.spec.Speedup;

/**
 * Updates dense weights with {@code merged_adam}. It has the formula of {@code adam}, and a quicker
 * kernel.
 *
 * <pre>
 * v = adam(Param: v, Grad: f, ...)   =&gt;   [v, w] = merged_adam(Param: [v, w], Grad: [f, g], ...)
 * w = adam(Param: w, Grad: g, ...)
 * </pre>
 */
public record MergeAdam() implements SpeedPass {
  /** The op takes longer for each weight, the more it has. */
  private static final int MOST = 32;

  @Override
  public Speedup speedup() {
    return Speedup.MERGE_ADAM;
  }

  @Override
  public Role apply(Role role) {
    Dataflow flow = Dataflow.of(role.main());
    Settings.Cache settings = new Settings.Cache();
    List<Op> ops = new ArrayList<>(flow.size());
    boolean merges = false;
    for (int next = 0; next < flow.size(); ) {
      List<Op> run = new ArrayList<>();
      Set<String> written = new HashSet<>();
      Set<String> used = new HashSet<>();
      while (next < flow.size() && run.size() < MOST && isPlain(flow, next)) {
        Op op = flow.op(next);
        if (!run.isEmpty()
            && !(settings.of(op).equals(settings.of(run.get(0)))
                && Collections.disjoint(written, op.distinctInputs())
                && Collections.disjoint(used, op.distinctOutputs()))) {
          break;
        }
        run.add(op);
        written.addAll(op.distinctOutputs());
        used.addAll(op.distinctInputs());
        next++;
      }
      merges |= !run.isEmpty();
      ops.add(run.isEmpty() ? flow.op(next++) : merged(run));
    }
    return merges ? role.withMain(role.main().withRootOps(ops)) : role;
  }

  @Override
  public String saving(Role before, Role after) {
    return "the slower kernel in "
        + Wording.count(Scope.count(before, "adam") - Scope.count(after, "adam"), "update");
  }

  private static boolean isPlain(Dataflow flow, int index) {
    Op op = flow.op(index);
    if (!MergedAdam.takes(op, flow) || !Scope.isMovable(op)) {
      return false;
    }
    // Sync trainers tell a gradient by its writer, or else by a lone optimizer op that reads it.
    int writer = flow.before(index, new Optimizer(op).gradient()).writer();
    return Scope.segment(op).isEmpty()
        || (Segment.UPDATE.holds(op)
            && writer != Dataflow.ENTRY
            && (Segment.UPDATE.holds(flow.op(writer)) || flow.op(writer).role().isBackward()));
  }

  private static Op merged(List<Op> run) {
    Op first = Scope.withoutRemarks(run.get(0));
    Op merged =
        new Op(
            MergedAdam.TYPE,
            first.inputs(),
            first.outputs(),
            first.attributes(),
            first.isTarget(),
            first.residue());
    for (Slot slot : first.inputs()) {
      List<String> names = new ArrayList<>();
      run.forEach(op -> names.addAll(op.input(slot.name())));
      merged = merged.withInput(slot.name(), names);
    }
    for (Slot slot : first.outputs()) {
      List<String> names = new ArrayList<>();
      run.forEach(op -> names.addAll(op.output(slot.name())));
      merged = merged.withOutput(slot.name(), names);
    }
    return Batched.mark(merged);
  }
}
