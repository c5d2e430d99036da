package scull.ir.shape;

import com.google.common.collect.ImmutableSet;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.op.BasicOps;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;
import scull.ir.op.Slots;

/** The variables that may hold only some rows of a tensor. Declarations do not tell them all. */
public final class SparseValues {
  private static final ImmutableSet<String> DENSE_RESULTS =
      ImmutableSet.of("get_tensor_from_selected_rows", "squared_l2_norm", "reduce_sum");

  private final Set<String> names = new HashSet<>();

  public static SparseValues of(Program program) {
    return program.analysis(SparseValues.class, SparseValues::new);
  }

  private SparseValues(Program program) {
    for (Block block : program.blocks()) {
      for (Var var : block.vars()) {
        if (var.isSparse()) {
          names.add(var.name());
        }
      }
    }
    // Inner blocks come both before and after the ops that they exchange values with.
    List<Block> inner = program.blocks().subList(1, program.blocks().size());
    for (int round = inner.isEmpty() ? 1 : 0; round < 2; round++) {
      for (Block block : program.blocks().reverse()) {
        block.ops().forEach(this::follow);
      }
    }
  }

  public boolean contains(String name) {
    return names.contains(name);
  }

  private void follow(Op op) {
    if (OpTraits.forwardType(op).isPresent() && op.flag("is_sparse")) {
      names.addAll(op.distinctOutputs());
    } else if (!names.isEmpty() && passesOn(op)) {
      names.addAll(op.distinctOutputs());
    }
  }

  private boolean passesOn(Op op) {
    if (BasicOps.isSum(op)) {
      return names.containsAll(op.input(Slots.X));
    }
    for (String name : op.input(Slots.X)) {
      if (names.contains(name)) {
        return !DENSE_RESULTS.contains(op.type()) && Optimizer.of(op).isEmpty();
      }
    }
    return false;
  }
}
