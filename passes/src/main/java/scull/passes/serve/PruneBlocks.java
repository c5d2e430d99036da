package scull.passes.serve;

import com.google.common.collect.ImmutableSet;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.Deque;
import java.util.List;
import scull.ir.Block;
import scull.ir.Program;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.passes.prune.PruneVars;

/**
 * Removes the blocks that no op runs any longer, such as a loop's gradient, and renumbers the rest.
 *
 * <pre>
 * while() {sub_block: block 2}        while() {sub_block: block 1}
 * block 1 parent 0 { ... }       =>   block 1 parent 0 { a = relu(X: x) }
 * block 2 parent 0 { a = relu(X: x) }
 * </pre>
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
    return program.withBlocks(
        live.stream()
            .mapToObj(program.blocks()::get)
            .map(block -> block.renumbered(index -> numbers[index]))
            .toList());
  }

  /** Also without the declarations that no remaining op mentions. */
  public static Program tidy(Program program) {
    return new PruneVars(ImmutableSet.of()).apply(new PruneBlocks().apply(program));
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
}
