package scull.passes.push;

import java.util.function.UnaryOperator;
import scull.ir.DataType;
import scull.ir.OpRole;
import scull.ir.TensorType;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.Lookup;
import scull.ir.op.RemoteOps;

/** What one lookup adds to its table's gradient: its ids, and the gradient of their rows. */
record Part(Lookup lookup, String ids, String gradient) {
  /** Takes copies at the gradient op of whatever would be overwritten by the time of its use. */
  static Part of(Dataflow flow, int op, int usedAfter, Edit edit) {
    Lookup lookup = new Lookup(flow.op(op));
    Emitter emit = edit.emitter(OpRole.BACKWARD);
    UnaryOperator<String> preserved =
        name ->
            flow.before(op, name).equals(flow.before(usedAfter + 1, name))
                ? name
                : emit.apply(Emitter.Unary.COPY, name);
    Part part =
        new Part(lookup, preserved.apply(lookup.ids()), preserved.apply(lookup.outputGradient()));
    edit.insertBefore(op, emit.take());
    return part;
  }

  /** The ids as an int64 column. */
  String idColumn(Emitter emit) {
    return emit.reshape(emit.cast(ids, DataType.INT64), TensorType.UNKNOWN, 1);
  }

  /**
   * A matrix of its gradient, with the rows that count. A sparse gradient keeps the rows of padding
   * ids, and they count in its norm; a dense one does not.
   */
  String counted(String rows, Emitter emit) {
    return dropsPadding()
        ? emit.apply(
            Emitter.Binary.SUBTRACT,
            rows,
            emit.apply(Emitter.Binary.MULTIPLY, rows, paddingMask(emit)))
        : rows;
  }

  /** For a push that skips no id. */
  RemoteOps.PushedSlot slot(int width, Emitter emit) {
    return new RemoteOps.PushedSlot(
        ids,
        dropsPadding()
            ? counted(emit.reshape(gradient, TensorType.UNKNOWN, width), emit)
            : gradient,
        lookup.slot());
  }

  private boolean dropsPadding() {
    return !lookup.hasSparseGradient() && lookup.padding() != Lookup.NO_PADDING;
  }

  /** A float column that holds 1 where the id is the padding, and 0 elsewhere. */
  String paddingMask(Emitter emit) {
    return emit.cast(
        emit.apply(
            Emitter.Binary.EQUAL,
            idColumn(emit),
            emit.constant(DataType.INT64, (double) lookup.padding(), 1)),
        DataType.FLOAT32);
  }
}
