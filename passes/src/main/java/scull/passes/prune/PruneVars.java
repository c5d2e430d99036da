package scull.passes.prune;

import com.google.common.collect.ImmutableSet;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.passes.Role;
import scull.passes.RolePass;

/**
 * Removes the declarations of block 0 that no op mentions. Feeds stay, since the data still has
 * their slots, and so do kept variables.
 *
 * <pre>
 * var x: float32[-1, 8] feed          var x: float32[-1, 8] feed
 * var dead: float32[-1, 8]       =>   var a: float32[-1, 8]
 * var a: float32[-1, 8]               a = relu(X: x)
 * a = relu(X: x)
 * </pre>
 */
public record PruneVars(ImmutableSet<String> kept) implements RolePass {
  @Override
  public Role apply(Role role) {
    return new Role(role.name(), apply(role.main()), apply(role.startup()));
  }

  public Program apply(Program program) {
    Predicate<String> used = mentioned(program);
    List<Var> vars =
        program.root().vars().stream()
            .filter(
                var -> used.test(var.name()) || kept.contains(var.name()) || var.is(Var.Flag.FEED))
            .toList();
    return vars.size() == program.root().vars().size() ? program : program.withRootVars(vars);
  }

  /** Whether any op, in any block, names a variable. */
  static Predicate<String> mentioned(Program program) {
    Dataflow flow = Dataflow.of(program);
    Set<String> inner = new HashSet<>();
    for (Block block : program.blocks().subList(1, program.blocks().size())) {
      for (Op op : block.ops()) {
        inner.addAll(op.distinctInputs());
        inner.addAll(op.distinctOutputs());
      }
    }
    return name -> flow.isMentioned(name) || inner.contains(name);
  }
}
