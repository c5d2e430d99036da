package scull.heter.step;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.passes.serve.PruneBlocks;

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
    Program pruned = new PruneBlocks().apply(program);

    List<Block> blocks =
        new ArrayList<>(
            Lists.transform(
                pruned.blocks(),
                block -> block.renumbered(index -> index == 0 ? 0 : index + first - 1)));
    blocks.addAll(
        1,
        IntStream.range(1, first)
            .mapToObj(index -> Block.of(index, 0, List.of(), List.of()))
            .toList());
    return pruned.withBlocks(blocks);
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
}
