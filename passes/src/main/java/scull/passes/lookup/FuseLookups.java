package scull.passes.lookup;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Lookup;
import scull.ir.op.RemoteOps;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.plan.ProgramPlan;

/**
 * Replaces the lookups of each remote table with as few pulls as the dataflow allows.
 *
 * <pre>
 * a = lookup_table(Ids: x, W: emb)        y = scale(X: z)
 * y = scale(X: z)                    =>   Outputs: [a, b] = distributed_lookup_table(Ids: [x, y], W: emb)
 * b = lookup_table(Ids: y, W: emb)
 * </pre>
 *
 * Lookups stay apart when they differ in padding, op version or device, or when one's ids depend on
 * another's result. Ids that a pull cannot take are flattened first.
 *
 * @param isTest whether the program only predicts
 */
public record FuseLookups(ProgramPlan plan, boolean isTest) implements RolePass {
  private record Kind(String table, String version, long padding, String device) {}

  public FuseLookups(ProgramPlan plan) {
    this(plan, false);
  }

  @Override
  public Role apply(Role role) {
    Program program = new FlattenIds(plan).apply(role).main();
    Dataflow flow = Dataflow.of(program);
    Map<Integer, Kind> kinds = new LinkedHashMap<>();
    for (int index = 0; index < flow.size(); index++) {
      Lookup lookup = Lookup.forward(flow.op(index)).orElse(null);
      if (lookup != null && plan.remote(lookup.table()).isPresent()) {
        kinds.put(
            index,
            new Kind(lookup.table(), lookup.version(), lookup.padding(), lookup.op().device()));
      }
    }
    if (kinds.isEmpty()) {
      return role;
    }
    List<Op> ops =
        Grouping.of(flow, kinds).stream()
            .map(
                group ->
                    kinds.containsKey(group.get(0))
                        ? pull(group.stream().map(op -> new Lookup(flow.op(op))).toList())
                        : flow.op(group.get(0)))
            .toList();
    return role.withMain(program.withRoot(program.root().withOps(ops)));
  }

  private Op pull(List<Lookup> lookups) {
    return RemoteOps.pull(plan.remote(lookups.get(0).table()).orElseThrow().id(), lookups, isTest);
  }
}
