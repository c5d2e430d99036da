package scull.passes.speed;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;

import java.util.List;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Wording;
import scull.ir.edit.Edit;
import scull.ir.op.BasicOps;
import scull.ir.op.Batched;
import scull.ir.op.Slots;
import scull.ir.shape.Shape;
import scull.passes.Role;
import scull.passes.SpeedPass;
import scull.plan.spec.Speedup;

/**
 * Lets a large tensor and its reshape share their memory. A reshape copies unless it works in
 * place.
 *
 * <pre>
 * b = reshape2(X: a)   =&gt;   b = share_data(X: a)
 *                           b = reshape2(X: b)
 * </pre>
 */
public record ShareReshapes(Scope scope) implements SpeedPass {
  /** A smaller tensor is copied in about the time that one more op takes. */
  private static final long FEWEST_OF_SAMPLE = 128;

  private static final long FEWEST_OF_FIXED = 1 << 15;

  @Override
  public Speedup speedup() {
    return Speedup.SHARE_RESHAPES;
  }

  @Override
  public Role apply(Role role) {
    Dataflow flow = Dataflow.of(role.main());
    Tensors tensors = new Tensors(scope, flow);
    Edit edit = new Edit(role.main(), scope.prefix());
    for (int index = 0; index < flow.size(); index++) {
      Op op = flow.op(index);
      boolean isGradient = op.type().equals("reshape2_grad");
      if (!isGradient && !op.type().equals("reshape2")) {
        continue;
      }
      String slot = isGradient ? Slots.gradientOf(OUT) : X;
      Optional<String> from = op.firstInput(slot);
      Optional<String> to = op.firstOutput(isGradient ? Slots.gradientOf(X) : OUT);
      if (from.isPresent()
          && to.isPresent()
          && Scope.isMovable(op)
          && isLarge(flow, op, from.get(), tensors)
          && scope.isPrivate(flow, from.get())
          && scope.isPrivate(flow, to.get())) {
        edit.replace(
            index,
            List.of(
                Scope.inPlaceOf(op, Batched.mark(BasicOps.share(from.get(), to.get()))),
                op.withInput(slot, to.get())));
      }
    }
    return role.withMain(edit.apply());
  }

  @Override
  public String saving(Role before, Role after) {
    int shared = after.main().root().ops().size() - before.main().root().ops().size();
    return "the copying in " + Wording.count(shared, "reshape");
  }

  /** Sharing loses a tensor's sequences, so it must be known to have none. A stack never has. */
  private static boolean isLarge(Dataflow flow, Op op, String name, Tensors tensors) {
    Optional<List<Long>> extents =
        Batched.is(op)
            ? flow.tensor(name).map(type -> List.copyOf(type.shape()))
            : tensors.of(name).map(Shape::extents);
    if (extents.isEmpty()) {
      return false;
    }
    long fixed = Shape.of(extents.get().stream().filter(extent -> extent > 0).toList()).width();
    return fixed
        >= (extents.get().stream().anyMatch(extent -> extent < 0)
            ? FEWEST_OF_SAMPLE
            : FEWEST_OF_FIXED);
  }
}
