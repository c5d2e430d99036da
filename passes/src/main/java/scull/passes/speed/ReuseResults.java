package scull.passes.speed;

import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import scull.ir.Op;
import scull.ir.Slot;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Wording;
import scull.ir.op.Lookup;
import scull.ir.op.OpTraits;
import scull.ir.shape.KnownShapes;
import scull.passes.Role;
import scull.passes.SpeedPass;
import scull.plan.spec.Speedup;

/**
 * Computes a common subexpression once.
 *
 * <pre>
 * a = tanh(X: x)                    a = tanh(X: x)
 * b = tanh(X: x)               =&gt;   c = elementwise_mul(X: a, Y: a)
 * c = elementwise_mul(X: a, Y: b)
 * </pre>
 */
public record ReuseResults(Scope scope) implements SpeedPass {
  /** Marks a result that the backward pass computes again on purpose, to save memory. */
  private static final String RECOMPUTED = ".subprog_";

  /** The versions that an op reads, and how many results it gives in each slot. */
  private record Computation(Settings settings, List<Object> slots) {}

  @Override
  public Speedup speedup() {
    return Speedup.REUSE_RESULTS;
  }

  @Override
  public Role apply(Role role) {
    Dataflow flow = Dataflow.of(role.main());
    Settings.Cache settings = new Settings.Cache();
    Map<Computation, Op> done = new HashMap<>();
    Map<String, String> earlier = new HashMap<>();
    List<Op> ops = new ArrayList<>(flow.size());
    for (int index = 0; index < flow.size(); index++) {
      Op op = Scope.reading(flow.op(index), earlier);
      Op first =
          mayShare(flow, op) ? done.putIfAbsent(computation(flow, index, op, settings), op) : null;
      if (first == null || !haveLikeShapes(first, op)) {
        ops.add(op);
        continue;
      }
      for (Slot slot : op.outputs()) {
        for (int i = 0; i < slot.arguments().size(); i++) {
          earlier.put(slot.arguments().get(i), first.output(slot.name()).get(i));
        }
      }
    }
    return ops.size() == flow.size() ? role : scope.with(role, ops);
  }

  @Override
  public String saving(Role before, Role after) {
    int repeated = before.main().root().ops().size() - after.main().root().ops().size();
    return Wording.count(repeated, "op") + " that repeated another";
  }

  /** Later passes go by the shapes of the model's variables, which tell unknown extents apart. */
  private boolean haveLikeShapes(Op first, Op again) {
    KnownShapes shapes = KnownShapes.of(scope.model());
    return Lists.transform(first.outputNames(), shapes::of)
        .equals(Lists.transform(again.outputNames(), shapes::of));
  }

  private boolean mayShare(Dataflow flow, Op op) {
    Set<String> results = op.distinctOutputs();
    if (!Scope.isMovable(op)
        || OpTraits.has(op, OpTraits.Trait.METRIC)
        || Lookup.gradient(op).isPresent()
        || results.isEmpty()
        || results.size() != Scope.arguments(op.outputs())) {
      return false;
    }
    for (String name : results) {
      if (!scope.isTemporary(flow, name) || name.contains(RECOMPUTED)) {
        return false;
      }
    }
    return true;
  }

  private static Computation computation(Dataflow flow, int index, Op op, Settings.Cache settings) {
    List<Object> slots = new ArrayList<>();
    for (Slot slot : op.inputs()) {
      slots.add(slot.name());
      for (String name : slot.arguments()) {
        slots.add(flow.before(index, name));
      }
    }
    for (Slot slot : op.outputs()) {
      slots.add(slot.name());
      slots.add(slot.arguments().size());
    }
    return new Computation(settings.of(op), slots);
  }
}
