package scull.passes.serve;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Streams;
import java.util.List;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.Value;
import scull.ir.op.Lookup;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;

/** A view of a {@code distributed_lookup_table} op, as any rewriter of either runtime writes it. */
record Pull(Op op) {
  private static final String TABLE = "W";
  private static final String PADDING = "padding_idx";
  private static final ImmutableList<String> REMOTE_FLAGS =
      ImmutableList.of("is_distributed", "remote_prefetch");

  static Optional<Pull> of(Op op) {
    return op.type().equals(RemoteOps.PULL) ? Optional.of(new Pull(op)) : Optional.empty();
  }

  boolean isComplete() {
    return op.firstInput(TABLE).isPresent() && RemoteOps.ids(op).size() == op.outputNames().size();
  }

  /**
   * One lookup for each of its ids. They stay sparse, so that a plan can make them remote again.
   */
  List<Op> lookups() {
    String version = op.text("lookup_table_version");
    Op lookup =
        Op.of(version.isEmpty() ? "lookup_table" : version)
            .withInput(TABLE, op.input(TABLE))
            .with(PADDING, Value.of(op.integer(PADDING, Lookup.NO_PADDING)))
            .with("is_sparse", Value.of(true))
            .withRole(op.role());
    Op placed = op.device().isEmpty() ? lookup : lookup.with(Op.DEVICE, Value.of(op.device()));
    return Streams.zip(
            RemoteOps.ids(op).stream(),
            op.outputNames().stream(),
            (ids, rows) -> new Lookup(placed).withIds(ids).withOutput(Slots.OUT, rows))
        .toList();
  }

  /** A lookup without the marks that make Paddle 1 ask a server for its rows. */
  static Op withoutRemoteMarks(Op lookup) {
    Op result = lookup;
    for (String flag : REMOTE_FLAGS) {
      result = lookup.flag(flag) ? result.with(flag, Value.of(false)) : result;
    }
    return result;
  }
}
