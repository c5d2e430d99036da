package scull.passes.classic;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.Lookup;
import scull.ir.op.Slots;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.passes.lookup.FlattenIds;
import scull.passes.lookup.Grouping;
import scull.plan.classic.ClassicPlan;
import scull.plan.classic.Placement;

/**
 * Replaces the lookups of each remote table with as few pulls as the dataflow allows.
 *
 * <pre>
 * a = lookup_table(Ids: x, W: emb)        Outputs: [a, b] = distributed_lookup_table(Ids: [x, y], W: emb)
 * b = lookup_table(Ids: y, W: emb)   =>       {table_names: ["emb.block0", "emb.block1"]}
 * </pre>
 *
 * A pull takes {@code [N, 1]} ids of 64 bits, so others are reshaped before it, and their rows
 * after.
 */
public record PullRows(ClassicPlan plan, int rank) implements RolePass {
  private record Kind(String table, long padding) {}

  @Override
  public Role apply(Role role) {
    return role.withMain(
        Grouping.fuse(
            flattened(role.main()),
            lookup -> remote(lookup.op()).map(found -> new Kind(found.table(), found.padding())),
            this::pull));
  }

  private Optional<Lookup> remote(Op op) {
    return Lookup.forward(op).filter(lookup -> plan.remote().containsKey(lookup.table()));
  }

  private Op pull(List<Lookup> lookups) {
    String table = lookups.get(0).table();
    Placement placement = requireNonNull(plan.remote().get(table));
    List<Long> heights =
        placement.isSliced()
            ? placement.sections()
            : plan.var(table).tensor().orElseThrow().shape().subList(0, 1);
    return Rpc.pull(
        lookups, Rpc.routes(placement, slice -> placement.name(table, slice)), heights, rank);
  }

  private Program flattened(Program program) {
    Edit edit = new Edit(program, plan.names().prefix());
    List<Op> ops = program.root().ops();
    for (int index = 0; index < ops.size(); index++) {
      Lookup lookup = remote(ops.get(index)).orElse(null);
      if (lookup != null) {
        edit.replace(index, flatten(lookup, edit));
      }
    }
    return edit.apply();
  }

  private static List<Op> flatten(Lookup lookup, Edit edit) {
    TensorType ids = edit.tensor(lookup.ids());
    if (lookup.dropsLastExtent() && ids.rank() == 2 && ids.dataType() == DataType.INT64) {
      return List.of(lookup.op());
    }
    Emitter emit = edit.emitter(OpRole.FORWARD);
    long width = edit.tensor(lookup.table()).shape().get(1);
    String wide = emit.cast(lookup.ids(), DataType.INT64);
    String column =
        ids.rank() == 2 && ids.shape().get(1) == 1
            ? wide
            : emit.reshape(wide, TensorType.UNKNOWN, 1);
    String rows =
        edit.temporary("rows", TensorType.of(DataType.FLOAT32, TensorType.UNKNOWN, width));
    emit.add(lookup.withIds(column).withOutput(Slots.OUT, rows));

    FlattenIds.reshapeRows(lookup, rows, edit, emit);
    return emit.take();
  }
}
