package scull.passes.prune;

import com.google.common.collect.ImmutableSet;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import scull.ir.Program;
import scull.ir.Var;
import scull.passes.Role;
import scull.passes.RolePass;

/**
 * Removes the declarations of block 0 that no op mentions. Feeds stay, since the data still has
 * their slots, and so do kept variables.
 */
public record PruneVars(ImmutableSet<String> kept) implements RolePass {
  @Override
  public Role apply(Role role) {
    return new Role(role.name(), apply(role.main()), apply(role.startup()));
  }

  public Program apply(Program program) {
    Set<String> used = mentioned(program);
    List<Var> vars =
        program.root().vars().stream()
            .filter(
                var ->
                    used.contains(var.name()) || kept.contains(var.name()) || var.is(Var.Flag.FEED))
            .toList();
    return vars.size() == program.root().vars().size()
        ? program
        : program.withRoot(program.root().withVars(vars));
  }

  static Set<String> mentioned(Program program) {
    Set<String> names = new HashSet<>();
    program
        .allOps()
        .forEach(
            op -> {
              names.addAll(op.inputNames());
              names.addAll(op.outputNames());
            });
    return names;
  }
}
