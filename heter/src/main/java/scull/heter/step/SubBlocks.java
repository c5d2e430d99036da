package scull.heter.step;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import scull.ir.Attribute;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;

/** Fits the blocks of branches and loops into a stage. */
public final class SubBlocks {
  private static final ImmutableSet<String> FREEING =
      ImmutableSet.of("conditional_block", "while", "while_grad", "recurrent", "recurrent_grad");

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

  /**
   * Stops branches and loops from freeing what their gradients will read. Paddle's executor sees to
   * that when it prepares a program, but the pipeline's worker runs the ops unprepared.
   */
  public static Program keepingTemporaries(Program program) {
    // An op only runs blocks after its own, so going backwards meets inner blocks first.
    Map<Integer, Set<String>> mentioned = new HashMap<>();
    List<Block> blocks = new ArrayList<>(program.blocks());
    for (int index = blocks.size() - 1; index >= 0 && blocks.size() > 1; index--) {
      Set<String> names = new LinkedHashSet<>();
      List<Op> ops = new ArrayList<>();
      for (Op op : blocks.get(index).ops()) {
        List<String> inside =
            op.subBlocks().stream()
                .flatMap(block -> requireNonNull(mentioned.get(block)).stream())
                .toList();
        Stream.of(op.inputNames(), op.outputNames(), inside).forEach(names::addAll);
        ops.add(
            FREEING.contains(op.type())
                ? op.with("skip_eager_deletion_vars", Value.texts(inside))
                : op);
      }
      mentioned.put(index, names);
      blocks.set(index, blocks.get(index).withOps(ops));
    }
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
