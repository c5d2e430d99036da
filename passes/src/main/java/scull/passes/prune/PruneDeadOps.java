package scull.passes.prune;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Lists;
import java.util.BitSet;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.OpTraits;
import scull.passes.Role;
import scull.passes.RolePass;

/**
 * Removes ops whose results nothing needs.
 *
 * <pre>
 * a = relu(X: x)               a = relu(X: x)
 * b = tanh(X: x)          =>   loss = mean(X: a)
 * loss = mean(X: a)
 * </pre>
 *
 * In a main program, kept variables, writes to state, and ops that are not known to be pure count
 * as needed. In a startup program, what sets a variable that the main program uses does.
 */
public record PruneDeadOps(ImmutableSet<String> kept) implements RolePass {
  @Override
  public Role apply(Role role) {
    Dataflow flow = Dataflow.of(role.main());
    BitSet needed = opaque(flow);
    needed.or(flow.lastWriters(kept));
    needed.or(
        flow.lastWriters(
            role.main().root().vars().stream().filter(Var::persistable).map(Var::name).toList()));
    Program main = only(flow.withSources(needed), role.main());

    Dataflow startup = Dataflow.of(role.startup());
    BitSet initializers = opaque(startup);
    initializers.or(startup.lastWriters(kept));
    initializers.or(
        startup.lastWriters(
            role.startup().root().vars().stream()
                .map(Var::name)
                .filter(PruneVars.mentioned(main))
                .toList()));
    return new Role(role.name(), main, only(startup.withSources(initializers), role.startup()));
  }

  /** The ops that compute these variables, and nothing else. */
  public static Program slice(Program program, Collection<String> results) {
    Dataflow flow = Dataflow.of(program);
    return only(flow.withSources(flow.lastWriters(results)), program);
  }

  /** Like {@link #slice} for one variable, and without the declarations that are left unused. */
  public static Program excerpt(Program program, String result) {
    Dataflow flow = Dataflow.of(program);
    List<Integer> ops = flow.sourcesOf(result);
    Set<String> names = new LinkedHashSet<>();
    for (int op : ops) {
      names.addAll(flow.reads(op));
      names.addAll(flow.writes(op));
    }
    // Blocks that no op runs any more still stay, and need their variables.
    List<Var> vars =
        program.blocks().size() > 1
            ? program.root().vars()
            : names.stream().flatMap(name -> flow.var(name).stream()).toList();
    return new PruneVars(ImmutableSet.of())
        .apply(
            program.withRoot(
                program.root().withOps(Lists.transform(ops, flow::op)).withVars(vars)));
  }

  private static BitSet opaque(Dataflow flow) {
    BitSet ops = new BitSet();
    IntStream.range(0, flow.size()).filter(op -> !OpTraits.isPure(flow.op(op))).forEach(ops::set);
    return ops;
  }

  private static Program only(BitSet ops, Program program) {
    List<Op> all = program.root().ops();
    return ops.cardinality() == all.size()
        ? program
        : program.withRootOps(ops.stream().mapToObj(all::get).toList());
  }
}
