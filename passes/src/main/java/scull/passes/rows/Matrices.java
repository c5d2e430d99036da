package scull.passes.rows;

import static scull.ir.TensorType.UNKNOWN;
import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;
import static scull.ir.op.Slots.gradientOf;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.edit.Emitter.Binary;
import scull.ir.op.BasicOps;
import scull.ir.op.Lookup;
import scull.ir.op.RowStart;

/** Writes the stock ops that work on a batch's rows: matrices with one row for each key. */
record Matrices(Edit edit, Emitter emit) {
  private static final String AXIS = "axis";

  static Matrices of(Edit edit, OpRole role, String device) {
    return new Matrices(edit, edit.emitter(role).on(device));
  }

  static TensorType floats(long width) {
    return TensorType.of(DataType.FLOAT32, UNKNOWN, width);
  }

  long width(String x) {
    return edit.tensor(x).shape().get(1);
  }

  String number(double value) {
    return emit.constant(DataType.FLOAT32, value, 1, 1);
  }

  String key(long key) {
    return emit.constant(DataType.INT64, (double) key, 1, 1);
  }

  String plus(String x, String y) {
    return broadcast(Binary.ADD, x, y);
  }

  String minus(String x, String y) {
    return broadcast(Binary.SUBTRACT, x, y);
  }

  String times(String x, String y) {
    return broadcast(Binary.MULTIPLY, x, y);
  }

  String over(String x, String y) {
    return broadcast(Binary.DIVIDE, x, y);
  }

  String larger(String x, String y) {
    return broadcast(Binary.MAXIMUM, x, y);
  }

  String affine(String x, double factor, double bias) {
    String result = edit.temporary("scale", edit.tensor(x));
    emit.scaleInto(result, x, factor, bias);
    return result;
  }

  String root(String x) {
    return yielding(Op.of("sqrt").withInput(X, x), edit.tensor(x));
  }

  String inverseErf(String x) {
    return yielding(Op.of("erfinv").withInput(X, x), edit.tensor(x));
  }

  String remainder(String x, String y) {
    return yielding(Op.of("elementwise_mod").withInput(X, x).withInput(Y, y), edit.tensor(x));
  }

  String equal(String x, String y) {
    return emit.apply(Binary.EQUAL, x, y);
  }

  /** 1 where the condition holds, and 0 elsewhere. */
  String indicator(String condition) {
    return emit.cast(condition, DataType.FLOAT32);
  }

  String where(String condition, String x, String y) {
    return yielding(
        Op.of("where").withInput("Condition", condition).withInput(X, x).withInput(Y, y),
        edit.tensor(x));
  }

  String filled(String like, DataType type, long width, double value) {
    return emit.filled(like, type, width, value);
  }

  String zeros(String like, long width) {
    return filled(like, DataType.FLOAT32, width, 0);
  }

  /** A random number from 0 to 1 for each row of {@code like}. */
  String lots(String like) {
    return yielding(
        Op.of("uniform_random_batch_size_like")
            .withInput("Input", zeros(like, 1))
            .with("shape", Value.ints(List.of(-1, 1)))
            .with("min", Value.of(0f))
            .with("max", Value.of(1f)),
        floats(1));
  }

  /** A single integer, once for each row of {@code like}. */
  String repeated(String integer, String like) {
    return plus(filled(like, DataType.INT64, 1, 0), integer);
  }

  /** The column 0, 1, 2 and so on. */
  String rowNumbers(String like) {
    String ones = filled(like, DataType.INT64, 1, 1);
    // Paddle's exclusive sum of a single value is that value.
    Op running = Op.of("cumsum").withInput(X, ones).with(AXIS, Value.of(0));
    return minus(yielding(running, edit.tensor(ones)), ones);
  }

  String rowCount(String x) {
    return emit.cast(emit.reshape(emit.leadingExtents(x, 1), 1, 1), DataType.FLOAT32);
  }

  /** The sum of a column, as a matrix of one value. */
  String total(String column) {
    return yielding(
        Op.of("reduce_sum")
            .withInput(X, column)
            .with("dim", Value.ints(List.of(0)))
            .with("keep_dim", Value.of(true)),
        TensorType.of(DataType.FLOAT32, 1, 1));
  }

  String sideBySide(List<String> parts) {
    TensorType first = edit.tensor(parts.get(0));
    return yielding(
        Op.of("concat").withInput(X, parts).with(AXIS, Value.of(1)),
        TensorType.of(
            first.dataType(), first.shape().get(0), parts.stream().mapToLong(this::width).sum()));
  }

  List<String> columns(String x, List<Integer> widths) {
    return emit.splitColumns(x, widths);
  }

  /** For each row, a {@code slice} takes a sixth of the time that {@code split} does. */
  String slice(String x, int first, int width) {
    String result = edit.temporary("columns", floats(width));
    emit.add(BasicOps.columns(x, first, first + width, result));
    return result;
  }

  List<String> eachColumn(String x) {
    return columns(x, Collections.nCopies(Math.toIntExact(width(x)), 1));
  }

  /** Cuts a matrix into as many rows for each target as its list of ids has elements. */
  void splitRowsInto(List<String> targets, String x, List<String> ids) {
    List<String> sizes = new ArrayList<>();
    ids.forEach(
        each ->
            sizes.add(
                yielding(Op.of("size").withInput("Input", each), TensorType.of(DataType.INT64))));
    emit.add(
        Op.of("split")
            .withInput(X, x)
            .withInput("SectionsTensorList", sizes)
            .withOutput(OUT, targets)
            .with("sections", Value.ints(Collections.nCopies(ids.size(), -1)))
            .with(AXIS, Value.of(0)));
  }

  String withoutLastRow(String x) {
    String result = edit.temporary("slice", edit.tensor(x));
    emit.add(BasicOps.rows(x, 0, -1, result));
    return result;
  }

  /** The rows of {@code x} at a vector of positions. */
  String rowsAt(String x, String positions) {
    return yielding(
        Op.of("gather").withInput(X, x).withInput("Index", positions), floats(width(x)));
  }

  /** Row {@code i} of {@code x}, once for each step of sequence {@code i}. */
  String oncePerStep(String x, String sequences) {
    return yielding(
        Op.of("sequence_expand")
            .withInput(X, x)
            .withInput(Y, sequences)
            .with("ref_level", Value.of(0)),
        edit.tensor(x));
  }

  /** The distinct values of a column in the order in which they come, which needs no sorting. */
  Emitter.Distinct distinct(String column) {
    TensorType vector = TensorType.of(DataType.INT64, UNKNOWN);
    String positions = edit.temporary("positions", vector);
    String values =
        yielding(
            Op.of("unique")
                .withInput(X, emit.reshape(column, UNKNOWN))
                .withOutput("Index", positions)
                .with("dtype", Value.of(DataType.INT64.code()))
                .with("is_sorted", Value.of(false)),
            vector);
    return new Emitter.Distinct(emit.reshape(values, UNKNOWN, 1), positions);
  }

  /** Adds up rows by their positions, into a matrix of the shape of {@code like}. */
  String summed(String rows, String positions, String like, boolean sparse) {
    String result = edit.temporary("summed", edit.tensor(like));
    if (sparse) {
      edit.declare(Var.of(result, VarType.of(VarType.Kind.SELECTED_ROWS, edit.tensor(like))));
    }
    emit.add(
        Op.of("lookup_table_v2_grad")
            .withInput("W", like)
            .withInput("Ids", positions)
            .withInput(gradientOf(OUT), rows)
            .withOutput(gradientOf("W"), result)
            .with("is_sparse", Value.of(sparse))
            .with("padding_idx", Value.of(Lookup.NO_PADDING)));
    return result;
  }

  /** For each row of integers, {@code width} of the places of {@link RowStart}, as floats. */
  String places(String integers, int width) {
    String places =
        yielding(
            Op.of("hash")
                .withInput(X, integers)
                .with("num_hash", Value.of(width))
                .with("mod_by", Value.of((long) RowStart.PLACES)),
            TensorType.of(DataType.INT64, UNKNOWN, width, 1));
    return emit.cast(emit.reshape(places, UNKNOWN, width), DataType.FLOAT32);
  }

  private String broadcast(Binary function, String x, String y) {
    TensorType first = edit.tensor(x);
    TensorType second = edit.tensor(y);
    long rows = first.shape().get(0) == 1 ? second.shape().get(0) : first.shape().get(0);
    String result =
        edit.temporary(
            "block", TensorType.of(first.dataType(), rows, Math.max(width(x), width(y))));
    emit.applyInto(result, function, x, y);
    return result;
  }

  private String yielding(Op op, TensorType type) {
    String result = edit.temporary(op.type(), type);
    emit.add(op.withOutput(OUT, result));
    return result;
  }
}
