package scull.ir.op;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Streams;
import java.util.List;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.Value;

/** A view of a {@code distributed_lookup_table} op, as any rewriter of either runtime writes it. */
public record Pull(Op op) {
  static final String OUTPUTS = "Outputs";
  static final String VERSION = "lookup_table_version";

  private static final String SERVED_TABLE = "scull_table";
  private static final String SERVED_IDS = "scull_ids";
  private static final String SERVED_VERSION = "scull_version";
  private static final String SERVED_PADDING = "scull_padding";

  /** The attributes that {@link #serving} adds. Paddle ignores them. */
  public static final ImmutableSet<String> NOTES =
      ImmutableSet.of(SERVED_TABLE, SERVED_IDS, SERVED_VERSION, SERVED_PADDING);

  public static Optional<Pull> of(Op op) {
    return op.type().equals(RemoteOps.PULL) ? Optional.of(new Pull(op)) : Optional.empty();
  }

  /** Gives a pull the slots of these lookups of one table. */
  public static Op withSlotsOf(Op pull, List<Lookup> lookups) {
    return withSlots(
        pull,
        lookups.get(0).table(),
        lookups.stream().map(Lookup::ids).toList(),
        lookups.stream().map(Lookup::output).toList());
  }

  public static Op withSlots(Op pull, String table, List<String> ids, List<String> outputs) {
    return pull.withInput(Lookup.IDS, ids)
        .withInput(Lookup.TABLE, table)
        .withOutput(OUTPUTS, outputs);
  }

  public static Op withPadding(Op pull, long padding) {
    return pull.with(Lookup.PADDING, Value.of(padding));
  }

  /** A pull of distinct keys, with notes that tell reports which pull of ids it serves. */
  public static Op serving(Op pull, Op lookups) {
    return pull.with(SERVED_TABLE, Value.of(new Pull(lookups).table()))
        .with(SERVED_IDS, Value.texts(RemoteOps.ids(lookups)))
        .with(SERVED_VERSION, Value.of(lookups.text(VERSION)))
        .with(SERVED_PADDING, Value.of(new Lookup(lookups).padding()));
  }

  /**
   * The pull with the table, ids, version and padding of its lookups. Empty if it serves an update.
   */
  public Optional<Op> ofLookups() {
    if (op.attribute(SERVED_TABLE).isEmpty()) {
      return Optional.of(op)
          .filter(
              pull ->
                  !pull.role().isUpdate() && new Lookup(pull).padding() != RemoteOps.SKIPPED_KEY);
    }
    return Optional.of(
        withPadding(op, op.integer(SERVED_PADDING, Lookup.NO_PADDING))
            .withInput(Lookup.TABLE, op.text(SERVED_TABLE))
            .withInput(Lookup.IDS, op.texts(SERVED_IDS))
            .with(VERSION, Value.of(op.text(SERVED_VERSION))));
  }

  public boolean isComplete() {
    return op.firstInput(Lookup.TABLE).isPresent()
        && RemoteOps.ids(op).size() == op.outputNames().size();
  }

  /** Empty if it names none. */
  public String table() {
    return op.firstInput(Lookup.TABLE).orElse("");
  }

  public List<String> outputs() {
    return op.output(OUTPUTS);
  }

  /**
   * One lookup for each of its ids. They stay sparse, so that a plan can make them remote again.
   */
  public List<Op> lookups() {
    Lookup lookup =
        new Lookup(
            Lookup.sparse(op.text(VERSION), table(), op.integer(Lookup.PADDING, Lookup.NO_PADDING))
                .withRole(op.role())
                .onDevice(op.device()));
    return Streams.zip(
            RemoteOps.ids(op).stream(),
            op.outputNames().stream(),
            (ids, rows) -> lookup.withIds(ids).withOutput(Slots.OUT, rows))
        .toList();
  }
}
