package scull.passes.lookup;

import java.util.List;
import java.util.Optional;
import scull.ir.Op;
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
    return role.withMain(
        Grouping.fuse(new FlattenIds(plan).apply(role).main(), this::kind, this::pull));
  }

  private Optional<Kind> kind(Lookup lookup) {
    return plan.remote(lookup.table())
        .map(
            table ->
                new Kind(lookup.table(), lookup.version(), lookup.padding(), lookup.op().device()));
  }

  private Op pull(List<Lookup> lookups) {
    return RemoteOps.pull(plan.remote(lookups.get(0).table()).orElseThrow().id(), lookups, isTest);
  }
}
