package scull.verify.symbolic;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import java.util.ArrayList;
import java.util.List;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Slot;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.BasicOps;
import scull.ir.op.Batched;
import scull.ir.op.Slots;
import scull.ir.shape.MergedAdam;
import scull.ir.shape.SparseValues;

/** The conditions under which some of Paddle's quicker ops mean what their plain ones do. */
final class SpeedOps {
  private SpeedOps() {}

  /** The {@code adam} ops that a merged one stands for; empty if it is not such an op. */
  static List<Op> updates(Op op, Dataflow flow) {
    if (!op.type().equals(MergedAdam.TYPE) || !Batched.is(op)) {
      return List.of();
    }
    int count = op.input("Param").size();
    List<Op> updates = new ArrayList<>();
    for (Slot slot : Iterables.concat(op.inputs(), op.outputs())) {
      if (!slot.arguments().isEmpty() && slot.arguments().size() != count) {
        return List.of();
      }
    }
    for (int index = 0; index < count; index++) {
      Op update =
          new Op(
              "adam",
              nth(op.inputs(), index),
              nth(op.outputs(), index),
              op.attributes(),
              op.isTarget(),
              op.residue());
      if (!MergedAdam.takes(update, flow)) {
        return List.of();
      }
      updates.add(update);
    }
    return updates;
  }

  private static ImmutableList<Slot> nth(List<Slot> slots, int index) {
    List<Slot> found = new ArrayList<>();
    for (Slot slot : slots) {
      List<String> all = slot.arguments();
      found.add(all.isEmpty() ? slot : Slot.of(slot.name(), List.of(all.get(index))));
    }
    return ImmutableList.copyOf(found);
  }

  /** Whether a sum adds some sparse gradients of Scull's to a dense one, in place. */
  static boolean addsToDense(Op op, Program program) {
    if (!BasicOps.isSum(op) || !Batched.is(op) || op.inputNames().isEmpty()) {
      return false;
    }
    SparseValues sparse = SparseValues.of(program);
    String first = op.inputNames().get(0);
    return op.outputNames().equals(List.of(first))
        && !sparse.contains(first)
        && op.inputNames().stream().anyMatch(sparse::contains)
        // Paddle's kernels go by the declaration.
        && op.inputNames().stream()
            .filter(sparse::contains)
            .allMatch(name -> Dataflow.of(program).var(name).filter(Var::isSparse).isPresent());
  }

  /**
   * Whether a {@code share_data} is as good as a copy. A later write to either variable would
   * change the other, but for that of a reshape in place.
   */
  static boolean sharesSafely(Site site, Dataflow flow) {
    Op op = site.op();
    if (!op.type().equals(BasicOps.SHARE)
        || !Batched.is(op)
        || site.block() != 0
        || op.input(Slots.X).size() != 1
        || op.output(Slots.OUT).size() != 1) {
      return false;
    }
    String from = op.input(Slots.X).get(0);
    String to = op.output(Slots.OUT).get(0);
    if (flow.isPersistable(from)
        || flow.isPersistable(to)
        || flow.atExit(from).writer() >= site.index()) {
      return false;
    }
    for (int writer : flow.writers(to)) {
      Op other = flow.op(writer);
      boolean reshapesInPlace =
          writer == site.index() + 1
              && (other.type().equals("reshape2")
                      ? other.input(Slots.X)
                      : other.type().equals("reshape2_grad")
                          ? other.input(Slots.gradientOf(Slots.OUT))
                          : List.of())
                  .equals(List.of(to));
      if (writer != site.index() && !reshapesInPlace) {
        return false;
      }
    }
    return true;
  }
}
