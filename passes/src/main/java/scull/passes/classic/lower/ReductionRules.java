package scull.passes.classic.lower;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.op.OpTraits;
import scull.ir.op.Reduction;
import scull.ir.op.Slots;

/**
 * Respells reductions, and their gradient ops, for Paddle 1.8.5. There only a flag says that one is
 * over all axes.
 */
final class ReductionRules {
  private ReductionRules() {}

  static List<Op> lower(Reduction given, Site site) {
    int rank = site.input(given.op(), X).rank();
    int axes = given.axes().size();
    Reduction marked =
        given.statesConstantAxes() && (axes == 0 || axes >= rank)
            ? new Reduction(given.markedAsOverAll())
            : given;
    return marked.isMarkedAsOverAll() && marked.keepsAxes() && rank > 1
        ? throughOneNumber(marked.op(), site)
        : List.of(marked.op());
  }

  /** The old kernels can reduce over all axes only into a vector of one element. */
  private static List<Op> throughOneNumber(Op op, Site site) {
    Op flat = new Reduction(op).droppingAxes();
    TensorType whole = site.input(op, X);
    if (OpTraits.forwardType(op).isEmpty()) {
      String number = site.temporary(TensorType.of(site.output(op, OUT).dataType(), 1));
      return List.of(
          flat.withOutput(OUT, number),
          copyInShape(op, number, op.output(OUT).get(0), whole.rank()));
    }
    List<Op> ops = new ArrayList<>();
    for (String slot : List.of(OUT, Slots.gradientOf(OUT))) {
      if (op.firstInput(slot).isPresent()) {
        String number = site.temporary(TensorType.of(whole.dataType(), 1));
        ops.add(copyInShape(op, op.input(slot).get(0), number, 1));
        flat = flat.withInput(slot, number);
      }
    }
    ops.add(flat);
    return ops;
  }

  private static Op copyInShape(Op beside, String number, String result, int rank) {
    return Op.of("reshape2")
        .withInput(X, number)
        .withOutput(OUT, result)
        .with("shape", Value.ints(Collections.nCopies(rank, 1)))
        .withRole(beside.role());
  }
}
