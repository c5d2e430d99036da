package scull.passes.speed;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.analysis.Dataflow;
import scull.ir.op.BasicOps;
import scull.ir.op.Slots;
import scull.ir.shape.Shape;

/**
 * Turns {@code total = total + term} in a loop into one sum, and drops the copies that its gradient
 * makes. Otherwise each term would lie at another depth, and none could be batched.
 */
record SumsAndCopies(Scope scope, Tensors tensors) {
  private static final String ADD = "elementwise_add";
  private static final String OUT_GRADIENT = Slots.gradientOf(OUT);

  Program simplify(Program program) {
    return withLongSums(withoutCopies(program.withRootOps(withCopiesApart(program))));
  }

  /** An addend that is not broadcast gets the gradient of the sum as it is. */
  private List<Op> withCopiesApart(Program program) {
    List<Op> ops = new ArrayList<>();
    for (Op op : program.root().ops()) {
      Op rest = op;
      if (op.type().equals(ADD + "_grad") && Scope.isMovable(op)) {
        Optional<Shape> sum = tensors.input(op, OUT_GRADIENT).filter(Shape::hasRows);
        for (String slot : List.of(X, Y)) {
          Optional<String> result = op.firstOutput(Slots.gradientOf(slot));
          if (result.isPresent()
              && sum.isPresent()
              && sum.equals(tensors.input(op, slot))
              && tensors.broadcast(op).isPresent()) {
            ops.add(
                Scope.inPlaceOf(op, BasicOps.copy(op.input(OUT_GRADIENT).get(0), result.get())));
            rest = rest.withOutput(Slots.gradientOf(slot), List.of());
          }
        }
      }
      if (rest.outputs().equals(op.outputs()) || !rest.distinctOutputs().isEmpty()) {
        ops.add(rest);
      }
    }
    return ops;
  }

  private Program withoutCopies(Program program) {
    Dataflow flow = Dataflow.of(program);
    Map<String, String> originals = new HashMap<>();
    List<Op> ops = new ArrayList<>();
    for (int index = 0; index < flow.size(); index++) {
      Op op = Scope.reading(flow.op(index), originals);
      if (BasicOps.isCopy(op)
          && Scope.isMovable(op)
          && tensors.input(op, X).filter(Shape::hasRows).isPresent()
          && tensors.input(op, X).equals(tensors.output(op, OUT))
          && scope.isTemporary(flow, op.output(OUT).get(0))
          && Scope.staysAfter(flow, op.input(X).get(0), index)) {
        originals.put(op.output(OUT).get(0), op.input(X).get(0));
      } else {
        ops.add(op);
      }
    }
    return program.withRootOps(ops);
  }

  private Program withLongSums(Program program) {
    Dataflow flow = Dataflow.of(program);
    Map<String, List<String>> partial = new HashMap<>();
    List<Op> ops = new ArrayList<>();
    for (int index = 0; index < flow.size(); index++) {
      Op op = flow.op(index);
      if (!addsAlike(op)) {
        ops.add(op);
        continue;
      }
      List<String> addends = new ArrayList<>();
      boolean stay = true;
      for (String name : op.inputNames()) {
        List<String> more = partial.remove(name);
        if (more == null) {
          addends.add(name);
          stay &= Scope.staysAfter(flow, name, index);
        } else if (more.size() > addends.size()) {
          more.addAll(addends);
          addends = more;
        } else {
          addends.addAll(more);
        }
      }
      String total = op.output(OUT).get(0);
      if (stay && scope.isTemporary(flow, total) && isAddedOnce(flow, total)) {
        partial.put(total, addends);
      } else {
        boolean isSame = addends.equals(op.inputNames());
        ops.add(isSame ? op : Scope.inPlaceOf(op, BasicOps.sum(addends, total)));
      }
    }
    return program.withRootOps(ops);
  }

  private boolean isAddedOnce(Dataflow flow, String name) {
    List<Integer> readers = flow.readers(name);
    if (readers.size() != 1) {
      return false;
    }
    Op reader = flow.op(readers.get(0));
    return reader.distinctInputs().size() == Scope.arguments(reader.inputs())
        && addsAlike(reader)
        && !reader.distinctInputs().contains(reader.output(OUT).get(0));
  }

  private boolean addsAlike(Op op) {
    return (op.type().equals(ADD) || BasicOps.isSum(op))
        && Scope.isMovable(op)
        && tensors.allAlike(op).filter(Shape::hasRows).isPresent();
  }
}
