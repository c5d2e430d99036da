package scull.passes.classic;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableList;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.TreeSet;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;

/** Gathers the blocks of a new program, with the sub-blocks that its ops bring from the old one. */
final class Blocks {
  private final Program source;
  private final List<Block> blocks = new ArrayList<>();

  Blocks(Program source) {
    this.source = source;
    blocks.add(Program.empty().root());
  }

  /** Adds a block, and gives its index. */
  int add(int parent, List<Var> vars, List<Op> ops) {
    int index = blocks.size();
    blocks.add(Block.of(index, parent, vars, ops));
    List<Op> adopted = adopt(ops, index);
    blocks.set(index, blocks.get(index).withOps(adopted));
    return index;
  }

  Program finish(Block root) {
    blocks.set(0, root);
    return source.withBlocks(blocks);
  }

  /** Copies the blocks that these ops run, and points the ops at the copies. */
  private List<Op> adopt(List<Op> ops, int owner) {
    TreeSet<Integer> needed = new TreeSet<>();
    Deque<Op> pending = new ArrayDeque<>(ops);
    while (!pending.isEmpty()) {
      pending.pop().subBlocks().stream()
          .filter(needed::add)
          .forEach(block -> pending.addAll(source.blocks().get(block).ops()));
    }
    Map<Integer, Integer> moved = new HashMap<>(Map.of(0, owner));
    needed.forEach(block -> moved.put(block, blocks.size() + moved.size() - 1));
    for (int old : needed) {
      Block block = source.blocks().get(old);
      Integer forward = moved.get(block.forwardBlock());
      blocks.add(
          new Block(
              blocks.size(),
              moved.getOrDefault(block.parent(), owner),
              forward == null ? OptionalInt.empty() : OptionalInt.of(forward),
              block.vars(),
              repointed(block.ops(), moved),
              block.residue()));
    }
    return repointed(ops, moved);
  }

  private static ImmutableList<Op> repointed(List<Op> ops, Map<Integer, Integer> moved) {
    return ops.stream()
        .map(op -> op.renumberBlocks(block -> requireNonNull(moved.get(block))))
        .collect(toImmutableList());
  }
}
