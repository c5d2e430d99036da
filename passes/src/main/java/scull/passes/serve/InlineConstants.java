package scull.passes.serve;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Sets;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.UnaryOperator;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.op.OpTraits;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.passes.prune.PruneDeadOps;

/**
 * Lets a program compute for itself what its startup program stored, since an inference model has
 * no startup program.
 *
 * <pre>
 * startup: c = fill_constant() {value: 3.0}        c = fill_constant() {value: 3.0}
 * main:    y = mul(X: x, Y: c)                =&gt;   y = mul(X: x, Y: c)
 * </pre>
 *
 * @param names cease to be persistable, whether or not the startup program sets them
 * @param prefix starts every new name
 */
public record InlineConstants(ImmutableSet<String> names, String prefix) implements RolePass {
  /** The variables that a startup program gives the same value whenever it runs. */
  public static Set<String> repeatable(Program startup) {
    Dataflow flow = Dataflow.of(startup);
    Set<String> same = new HashSet<>();
    for (int index = 0; index < flow.size(); index++) {
      Op op = flow.op(index);
      if (OpTraits.isPure(op)
          && !OpTraits.has(op, OpTraits.Trait.RANDOM)
          && same.containsAll(flow.reads(index))) {
        same.addAll(flow.writes(index));
      } else {
        same.removeAll(flow.writes(index));
      }
    }
    return same;
  }

  @Override
  public Role apply(Role role) {
    Dataflow startup =
        Dataflow.of(
            PruneDeadOps.slice(
                role.startup(), Sets.intersection(names, repeatable(role.startup()))));
    Edit edit = new Edit(role.main(), prefix);
    UnaryOperator<String> rename =
        name -> names.contains(name) || name.equals(Var.EMPTY) ? name : prefix + "startup." + name;
    for (int index = 0; index < startup.size(); index++) {
      for (String name : startup.writes(index)) {
        edit.declare(Var.of(rename.apply(name), startup.var(name).orElseThrow().type()));
      }
      edit.prepend(List.of(startup.op(index).renameInputs(rename).renameOutputs(rename)));
    }
    Program main = edit.apply();
    return role.withMain(
        main.withBlocks(
            main.blocks().stream()
                .map(block -> block.withVars(block.vars().stream().map(this::unstored).toList()))
                .toList()));
  }

  private Var unstored(Var var) {
    return names.contains(var.name())
        ? var.with(Var.Flag.PERSISTABLE, false).with(Var.Flag.PARAMETER, false)
        : var;
  }
}
