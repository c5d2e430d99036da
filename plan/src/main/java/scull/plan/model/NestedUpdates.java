package scull.plan.model;

import java.util.BitSet;
import java.util.List;
import java.util.OptionalInt;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;

/** Finds the control-flow ops of block 0 whose blocks apply an optimizer. */
public final class NestedUpdates {
  private NestedUpdates() {}

  /** Gives each such op the optimizer's role, which Paddle leaves out for a user's own branch. */
  static Program marked(Program program) {
    BitSet updating = blocksWith(program, op -> Optimizer.of(op).isPresent());
    return updating.isEmpty()
        ? program
        : program.withRoot(
            program
                .root()
                .withOps(
                    program.root().ops().stream()
                        .map(
                            op ->
                                runsAny(op, updating) && !op.role().isUpdate()
                                    ? op.withRole(OpRole.OPTIMIZE)
                                    : op)
                        .toList()));
  }

  /** An update op that also computes gradients, so that trainers cannot combine them first. */
  public static OptionalInt withOwnGradients(Program program) {
    BitSet differentiating =
        blocksWith(program, op -> op.role().isBackward() || OpTraits.forwardType(op).isPresent());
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
