package scull.ir.build;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.OptionalInt;
import java.util.Set;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Residue;
import scull.ir.Var;

/**
 * A block that is still growing.
 *
 * @param visibleBlocks the blocks whose variables its ops may use
 */
record BlockDraft(
    int index,
    int parent,
    OptionalInt forward,
    Set<Integer> visibleBlocks,
    List<Var> vars,
    List<Op> ops) {
  static BlockDraft root() {
    return new BlockDraft(
        0, Block.NONE, OptionalInt.empty(), Set.of(0), new ArrayList<>(), new ArrayList<>());
  }

  BlockDraft child(int childIndex) {
    return child(childIndex, OptionalInt.empty(), Set.of());
  }

  BlockDraft gradientChild(int childIndex, BlockDraft forwardBlock) {
    return child(childIndex, OptionalInt.of(forwardBlock.index), forwardBlock.visibleBlocks);
  }

  Block snapshot() {
    return new Block(
        index,
        parent,
        forward,
        ImmutableList.copyOf(vars),
        ImmutableList.copyOf(ops),
        Residue.NONE);
  }

  private BlockDraft child(int childIndex, OptionalInt forwardIndex, Set<Integer> alsoVisible) {
    Set<Integer> visible = new HashSet<>(visibleBlocks);
    visible.addAll(alsoVisible);
    visible.add(childIndex);
    return new BlockDraft(
        childIndex, index, forwardIndex, visible, new ArrayList<>(), new ArrayList<>());
  }
}
