package scull.passes.serve;

import static com.google.common.collect.ImmutableList.toImmutableList;

import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.Deque;
import java.util.List;
import java.util.function.IntUnaryOperator;
import scull.ir.Attribute;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.passes.Role;
import scull.passes.RolePass;

/**
 * Removes the blocks that no op runs any longer, such as a loop's gradient, and renumbers the rest.
 */
public record PruneBlocks() implements RolePass {
  @Override
  public Role apply(Role role) {
    return new Role(role.name(), apply(role.main()), apply(role.startup()));
  }

  public Program apply(Program program) {
    BitSet live = liveBlocks(program);
    if (live.cardinality() == program.blocks().size()) {
      return program;
    }
    int[] numbers = new int[program.blocks().size()];
    int next = 0;
    for (int index : live.stream().toArray()) {
      numbers[index] = next++;
    }
    IntUnaryOperator renumber = index -> index == Block.NONE ? index : numbers[index];
    return program.withBlocks(
        live.stream()
            .mapToObj(index -> renumbered(program.blocks().get(index), renumber))
            .toList());
  }

  private static BitSet liveBlocks(Program program) {
    BitSet live = new BitSet();
    Deque<Integer> pending = new ArrayDeque<>(List.of(0));
    while (!pending.isEmpty()) {
      int index = pending.pop();
      if (index != Block.NONE && !live.get(index)) {
        live.set(index);
        Block block = program.blocks().get(index);
        block.ops().forEach(op -> pending.addAll(op.subBlocks()));
        if (index > 0) {
          pending.addAll(List.of(block.parent(), block.forwardBlock()));
        }
      }
    }
    return live;
  }

  private static Block renumbered(Block block, IntUnaryOperator renumber) {
    boolean isRoot = block.index() == 0;
    return new Block(
        renumber.applyAsInt(block.index()),
        isRoot ? block.parent() : renumber.applyAsInt(block.parent()),
        isRoot
            ? block.declaredForwardBlock()
            : block.declaredForwardBlock().stream().map(renumber).findFirst(),
        block.vars(),
        block.ops().stream().map(op -> renumbered(op, renumber)).collect(toImmutableList()),
        block.residue());
  }

  private static Op renumbered(Op op, IntUnaryOperator renumber) {
    Op result = op;
    for (Attribute attribute : op.attributes()) {
      if (attribute.value() instanceof Value.BlockRef one) {
        result =
            result.with(attribute.name(), new Value.BlockRef(renumber.applyAsInt(one.index())));
      } else if (attribute.value() instanceof Value.BlockRefs many) {
        result =
            result.with(
                attribute.name(),
                new Value.BlockRefs(
                    many.indices().stream().map(renumber::applyAsInt).collect(toImmutableList())));
      }
    }
    return result;
  }
}
