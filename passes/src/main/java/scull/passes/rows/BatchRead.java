package scull.passes.rows;

import static scull.ir.TensorType.UNKNOWN;
import static scull.plan.facts.RowFormat.SKIPPED_KEY;

import java.util.ArrayList;
import java.util.List;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Emitter;
import scull.ir.op.Lookup;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.passes.lookup.FlattenIds;

/** The way from lists of ids to their distinct keys, and from those keys' rows to the lookups. */
record BatchRead(Matrices ops, List<String> columns, Emitter.Distinct keys) {
  static BatchRead of(Matrices ops, List<String> ids) {
    List<String> columns = columns(ops, ids);
    return new BatchRead(ops, columns, ops.distinct(ops.emit().concat(columns)));
  }

  /**
   * Each list as an int64 column, behind one key that is never sent. With it no block is empty, and
   * {@code concat} leaves the lists' sequences alone.
   */
  static List<String> columns(Matrices ops, List<String> ids) {
    List<String> columns = new ArrayList<>(List.of(ops.key(SKIPPED_KEY)));
    for (String name : ids) {
      String wide = ops.emit().cast(name, DataType.INT64);
      TensorType type = ops.edit().tensor(wide);
      boolean isColumn = type.rank() == 2 && type.shape().get(1) == 1;
      columns.add(isColumn ? wide : ops.emit().reshape(wide, UNKNOWN, 1));
    }
    return columns;
  }

  /** The ops that take the place of a pull. */
  List<Op> inPlaceOf(Op pull) {
    return ops.emit().take().stream()
        .map(
            op ->
                Pull.of(op).isPresent()
                    ? Pull.serving(
                        op.with(RemoteOps.IS_TEST, Value.of(pull.flag(RemoteOps.IS_TEST))), pull)
                    : op)
        .toList();
  }

  /** Writes the outputs of the pull at {@code index} from the weights of the distinct keys. */
  void spread(Dataflow flow, int index, String weights) {
    long padding = new Lookup(flow.op(index)).padding();
    String read = weights;
    if (padding != Lookup.NO_PADDING) {
      String pads = ops.indicator(ops.equal(keys.values(), ops.key(padding)));
      read = ops.times(weights, ops.affine(pads, -1, 1));
    }
    spreadAsTheyAre(flow, index, read);
  }

  /** The same, from weights that have zeros for the padding. */
  void spreadAsTheyAre(Dataflow flow, int index, String read) {
    List<Lookup> lookups = new Pull(flow.op(index)).lookups().stream().map(Lookup::new).toList();
    TensorType matrix = Matrices.floats(ops.width(read));
    List<String> targets = new ArrayList<>(List.of(ops.edit().temporary("unused", matrix)));
    for (Lookup lookup : lookups) {
      boolean isFinal = lookup.dropsLastExtent() && !hasSequences(flow, index, lookup.ids());
      targets.add(isFinal ? lookup.output() : ops.edit().temporary("rows", matrix));
    }
    ops.splitRowsInto(targets, ops.rowsAt(read, keys.positions()), columns);
    for (int slot = 0; slot < lookups.size(); slot++) {
      Lookup lookup = lookups.get(slot);
      String rows = targets.get(1 + slot);
      if (!lookup.dropsLastExtent()) {
        boolean sequences = hasSequences(flow, index, lookup.ids());
        FlattenIds.reshapeRows(lookup, rows, sequences, ops.edit(), ops.emit());
      } else if (!rows.equals(lookup.output())) {
        ops.emit().copyLodInto(lookup.output(), rows, lookup.ids());
      }
    }
  }

  /** A cast keeps the sequences of its input, even if its result is declared without them. */
  private boolean hasSequences(Dataflow flow, int reader, String ids) {
    int writer = flow.before(reader, ids).writer();
    Op source = writer == Dataflow.ENTRY ? null : flow.op(writer);
    return ops.edit().tensor(ids).lodLevel() > 0
        || (source != null
            && source.type().equals("cast")
            && ops.edit().tensor(source.input(Slots.X).get(0)).lodLevel() > 0);
  }
}
