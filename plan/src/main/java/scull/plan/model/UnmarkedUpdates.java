package scull.plan.model;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.OptionalInt;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.analysis.Dataflow;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;

/** Finds the ops of block 0 that belong to the update, although their role does not say so. */
public final class UnmarkedUpdates {
  private UnmarkedUpdates() {}

  /**
   * Gives the optimizer's role to branches that apply one, and to ops that store up or rework
   * gradients.
   */
  static Program marked(Program program) {
    Dataflow flow = Dataflow.of(program);
    BitSet updating = blocksWith(program, op -> Optimizer.of(op).isPresent());
    BitSet unmarked = GradientUses.of(flow).unmarked();
    List<Op> ops = new ArrayList<>(program.root().ops());
    for (int index = 0; index < ops.size(); index++) {
      Op op = ops.get(index);
      if (unmarked.get(index)
          || (!op.role().isUpdate() && (runsAny(op, updating) || accumulates(flow, op)))) {
        ops.set(index, op.withRole(OpRole.OPTIMIZE));
      }
    }
    return program.withRootOps(ops);
  }

  /** As gradient merging does, over several steps. */
  private static boolean accumulates(Dataflow flow, Op op) {
    return op.role().isBackward()
        && OpTraits.forwardType(op).isEmpty()
        && op.outputNames().stream()
            .anyMatch(name -> flow.isPersistable(name) && op.inputNames().contains(name));
  }

  /** An update op that also computes gradients, so that trainers cannot combine them first. */
  public static OptionalInt withOwnGradients(Program program) {
    BitSet differentiating = blocksWith(program, op -> OpTraits.forwardType(op).isPresent());
    List<Op> ops = program.root().ops();
    return IntStream.range(0, ops.size())
        .filter(op -> ops.get(op).role().isUpdate() && runsAny(ops.get(op), differentiating))
        .findFirst();
  }

  /** The sub-blocks that hold such an op, at any depth. */
  private static BitSet blocksWith(Program program, Predicate<Op> test) {
    BitSet found = new BitSet();
    for (int index = program.blocks().size() - 1; index > 0; index--) {
      found.set(
          index,
          program.blocks().get(index).ops().stream()
              .anyMatch(op -> test.test(op) || runsAny(op, found)));
    }
    return found;
  }

  private static boolean runsAny(Op op, BitSet blocks) {
    return op.subBlocks().stream().anyMatch(blocks::get);
  }
}
