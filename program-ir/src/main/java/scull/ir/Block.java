package scull.ir;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import java.util.List;
import java.util.OptionalInt;
import java.util.function.IntUnaryOperator;

/**
 * Declarations, and ops that run in order.
 *
 * @param parent the enclosing block, or {@link #NONE} for block 0
 * @param declaredForwardBlock for a gradient block, the block whose variables it also sees
 */
public record Block(
    int index,
    int parent,
    OptionalInt declaredForwardBlock,
    ImmutableList<Var> vars,
    ImmutableList<Op> ops,
    Residue residue) {
  public static final int NONE = -1;

  public static Block of(int index, int parent, List<Var> vars, List<Op> ops) {
    return new Block(
        index,
        parent,
        OptionalInt.empty(),
        ImmutableList.copyOf(vars),
        ImmutableList.copyOf(ops),
        Residue.NONE);
  }

  public int forwardBlock() {
    return declaredForwardBlock.orElse(NONE);
  }

  public Block withVars(List<Var> newVars) {
    return new Block(
        index, parent, declaredForwardBlock, ImmutableList.copyOf(newVars), ops, residue);
  }

  public Block withOps(List<Op> newOps) {
    return new Block(
        index, parent, declaredForwardBlock, vars, ImmutableList.copyOf(newOps), residue);
  }

  /** This block with new numbers for itself, and for every block that it names. */
  public Block renumbered(IntUnaryOperator renumber) {
    IntUnaryOperator outer =
        block -> index == 0 || block == NONE ? block : renumber.applyAsInt(block);
    return new Block(
        renumber.applyAsInt(index),
        outer.applyAsInt(parent),
        declaredForwardBlock.stream().map(outer).findFirst(),
        vars,
        ops.stream().map(op -> op.renumberBlocks(renumber)).collect(toImmutableList()),
        residue);
  }
}
