package scull.heter.step;

import static com.google.common.collect.ImmutableList.toImmutableList;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import scull.ir.Attribute;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;

/** Renumbers the blocks of branches and loops. */
public final class SubBlocks {
  private SubBlocks() {}

  /**
   * Drops the blocks that block 0 never runs, and numbers the others from {@code first} on. Empty
   * blocks fill the gap.
   */
  public static Program inUse(Program program, int first) {
    BitSet used = new BitSet();
    used.set(0);
    Map<Integer, Integer> numbers = new HashMap<>(Map.of(0, 0));
    for (int index = 0; index >= 0; index = used.nextSetBit(index + 1)) {
      program.blocks().get(index).ops().forEach(op -> op.subBlocks().forEach(used::set));
      numbers.putIfAbsent(index, first + numbers.size() - 1);
    }
    UnaryOperator<Integer> renumber = index -> numbers.getOrDefault(index, Block.NONE);
    List<Block> blocks = new ArrayList<>();
    used.stream()
        .mapToObj(program.blocks()::get)
        .forEach(block -> blocks.add(renumbered(block, renumber)));
    blocks.addAll(
        1,
        IntStream.range(1, first)
            .mapToObj(index -> Block.of(index, 0, List.of(), List.of()))
            .toList());
    return program.withBlocks(blocks);
  }

  private static Block renumbered(Block block, UnaryOperator<Integer> renumber) {
    return new Block(
        renumber.apply(block.index()),
        block.index() == 0 ? Block.NONE : Math.max(0, renumber.apply(block.parent())),
        block.declaredForwardBlock().stream().map(renumber::apply).findFirst(),
        block.vars(),
        block.ops().stream().map(op -> renumbered(op, renumber)).collect(toImmutableList()),
        block.residue());
  }

  private static Op renumbered(Op op, UnaryOperator<Integer> renumber) {
    Op result = op;
    for (Attribute attribute : op.attributes()) {
      if (attribute.value() instanceof Value.BlockRef block) {
        result = result.with(attribute.name(), new Value.BlockRef(renumber.apply(block.index())));
      } else if (attribute.value() instanceof Value.BlockRefs blocks) {
        result =
            result.with(
                attribute.name(),
                new Value.BlockRefs(
                    blocks.indices().stream().map(renumber).collect(toImmutableList())));
      }
    }
    return result;
  }
}
