package scull.ir.op;

import com.google.common.base.Splitter;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.Value;

/** A view of a local embedding lookup, or of its gradient op, which repeats its attributes. */
public record Lookup(Op op) {
  public static final long NO_PADDING = -1;

  public static final String IDS = "Ids";
  public static final String TABLE = "W";
  public static final String PADDING = "padding_idx";
  static final String DISTRIBUTED = "is_distributed";
  private static final String SPARSE = "is_sparse";
  private static final String PREFETCHED = "remote_prefetch";
  private static final String OUTPUT_GRADIENT = Slots.gradientOf(Slots.OUT);
  private static final String V1 = "lookup_table";
  private static final String V2 = "lookup_table_v2";

  /** The op as a forward lookup, if it is one. */
  public static Optional<Lookup> forward(Op op) {
    return isLookup(op.type(), op) && op.firstOutput(Slots.OUT).isPresent()
        ? Optional.of(new Lookup(op))
        : Optional.empty();
  }

  /** The op as the gradient of a lookup, if it is one. */
  public static Optional<Lookup> gradient(Op op) {
    return op.type().startsWith(V1)
            && isLookup(OpTraits.forwardType(op).orElse(""), op)
            && op.firstInput(OUTPUT_GRADIENT).isPresent()
        ? Optional.of(new Lookup(op))
        : Optional.empty();
  }

  /** A sparse lookup that lacks its ids and its output. An empty version stands for the first. */
  static Op sparse(String version, String table, long padding) {
    return Op.of(version.isEmpty() ? V1 : version)
        .withInput(TABLE, table)
        .with(PADDING, Value.of(padding))
        .with(SPARSE, Value.of(true));
  }

  /** An op that makes a sparse gradient of a table from a column of ids, and their rows. */
  public static Op sparseGradient(String table, String ids, String rows, String result) {
    return Op.of(V1 + "_grad")
        .withInput(TABLE, table)
        .withInput(IDS, ids)
        .withInput(OUTPUT_GRADIENT, rows)
        .withOutput(Slots.gradientOf(TABLE), result)
        .with(SPARSE, Value.of(true));
  }

  /** The same from a vector of ids. Unlike the first version, Paddle 3 runs it with so little. */
  public static Op sparseGradientOfVector(String table, String ids, String rows, String result) {
    return Op.of(V2 + "_grad")
        .withInput(TABLE, table)
        .withInput(IDS, ids)
        .withInput(OUTPUT_GRADIENT, rows)
        .withOutput(Slots.gradientOf(TABLE), result)
        .with(PADDING, Value.of(NO_PADDING))
        .with(SPARSE, Value.of(true));
  }

  private static boolean isLookup(String type, Op op) {
    return (type.equals(V1) || type.equals(V2))
        && op.firstInput(IDS).isPresent()
        && op.firstInput(TABLE).isPresent();
  }

  public String table() {
    return op.input(TABLE).get(0);
  }

  public String ids() {
    return op.input(IDS).get(0);
  }

  /** The rows that a forward lookup yields. */
  public String output() {
    return op.output(Slots.OUT).get(0);
  }

  /** The gradient of those rows, which a gradient op reads. */
  public String outputGradient() {
    return op.input(OUTPUT_GRADIENT).get(0);
  }

  public long padding() {
    return op.integer(PADDING, NO_PADDING);
  }

  /** The forward op's type. */
  public String version() {
    return OpTraits.forwardType(op).orElse(op.type());
  }

  /** Version 1 drops the last extent of its ids, which must be 1; version 2 keeps it. */
  public boolean dropsLastExtent() {
    return version().equals(V1);
  }

  /** The shape of the rows that ids of this shape look up. */
  public List<Long> rowsShape(List<Long> ids, long width) {
    List<Long> shape =
        new ArrayList<>(ids.subList(0, Math.max(0, ids.size() - (dropsLastExtent() ? 1 : 0))));
    shape.add(width);
    return shape;
  }

  public boolean hasSparseGradient() {
    return op.flag(SPARSE);
  }

  public boolean isDistributed() {
    return op.flag(DISTRIBUTED);
  }

  public boolean asksToBeRemote() {
    return hasSparseGradient() || isDistributed() || op.flag(PREFETCHED);
  }

  /** Whether {@code sparse_embedding} built it, which takes any 64-bit key. */
  public boolean takesAnyKey() {
    return isDistributed() && op.text("table_class").endsWith("Table");
  }

  /** The number that servers store with each row that this lookup trains. */
  public int slot() {
    return (int) op.integer("slot", 0);
  }

  /** Such as {@code [count_filter_entry, 10]}; {@code [none]} or a blank where there is none. */
  public List<String> entry() {
    String entry = op.text("entry");
    return entry.contains(":") ? Splitter.on(':').splitToList(entry) : List.of(entry);
  }

  /** Paddle strips the sparse mark from an inference model, so there its absence says nothing. */
  public Op sparseUnlessStated() {
    return op.attribute(SPARSE).isPresent() ? op : op.with(SPARSE, Value.of(true));
  }

  public Op withDenseGradient() {
    return op.with(SPARSE, Value.of(false));
  }

  /** Without the marks that make Paddle 1 ask a server for its rows. */
  public Op withoutRemoteMarks() {
    Op result = op;
    for (String flag : List.of(DISTRIBUTED, PREFETCHED)) {
      result = op.flag(flag) ? result.with(flag, Value.of(false)) : result;
    }
    return result;
  }

  public Op withIds(String ids) {
    return op.withInput(IDS, ids);
  }
}
