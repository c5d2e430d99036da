package scull.ir.analysis;

import com.google.common.collect.Maps;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.Block;
import scull.ir.Program;
import scull.ir.Var;

/** Resolves names as Paddle does: in the block, then in its forward block, then in its parent. */
public final class Scopes {
  private final Program program;
  private final List<Map<String, Var>> declarations = new ArrayList<>();
  private final List<List<Integer>> searchOrders = new ArrayList<>();

  /** The program's block references must hold: see {@link WellFormedness#checkBlocks}. */
  static Scopes of(Program program) {
    return program.analysis(Scopes.class, Scopes::new);
  }

  private Scopes(Program program) {
    this.program = program;
    for (Block block : program.blocks()) {
      Map<String, Var> byName = Maps.newHashMapWithExpectedSize(block.vars().size());
      block.vars().forEach(var -> byName.put(var.name(), var));
      declarations.add(byName);
      Set<Integer> order = new LinkedHashSet<>(List.of(block.index()));
      for (int outer : new int[] {block.forwardBlock(), block.parent()}) {
        if (outer != Block.NONE && outer != block.index() && block.index() > 0) {
          order.addAll(searchOrders.get(outer));
        }
      }
      // Block 0 encloses both chains, so it must not hide a nearer declaration.
      order.remove(0);
      order.add(0);
      searchOrders.add(List.copyOf(order));
    }
  }

  /** The block that declares the name as {@code block} sees it, or {@link Block#NONE}. */
  public int declaringBlock(int block, String name) {
    for (int candidate : searchOrders.get(block)) {
      if (declarations.get(candidate).containsKey(name)) {
        return candidate;
      }
    }
    return Block.NONE;
  }

  public Optional<Var> find(int block, String name) {
    if (block == 0) {
      return Optional.ofNullable(declarations.get(0).get(name));
    }
    int declaring = declaringBlock(block, name);
    return declaring == Block.NONE
        ? Optional.empty()
        : Optional.ofNullable(declarations.get(declaring).get(name));
  }

  /** Whether the name belongs to the block itself, or to the forward block that it mirrors. */
  boolean isPrivate(int block, String name) {
    int declaring = declaringBlock(block, name);
    return declaring > 0
        && (declaring == block || declaring == program.blocks().get(block).forwardBlock());
  }
}
