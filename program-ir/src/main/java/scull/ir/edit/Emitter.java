package scull.ir.edit;

import static scull.ir.TensorType.UNKNOWN;
import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.op.BasicOps;
import scull.ir.spelling.Decimals;

/**
 * Writes a run of ordinary Paddle ops for an {@link Edit}. A method that returns a name has put its
 * result in a new temporary.
 */
public final class Emitter {
  /** An element-wise op of two tensors, which Paddle broadcasts against each other. */
  public enum Binary {
    ADD("elementwise_add"),
    SUBTRACT("elementwise_sub"),
    MULTIPLY("elementwise_mul"),
    DIVIDE("elementwise_div"),
    POWER("elementwise_pow"),
    MINIMUM("elementwise_min"),
    MAXIMUM("elementwise_max"),
    EQUAL("equal"),
    AT_LEAST("greater_equal");

    private final String type;

    Binary(String type) {
      this.type = type;
    }
  }

  /** An element-wise op of one tensor. */
  public enum Unary {
    COPY("assign"),
    EXP("exp"),
    LOG("log"),
    FLOOR("floor"),
    COS("cos");

    private final String type;

    Unary(String type) {
      this.type = type;
    }
  }

  /** The distinct values of a tensor, and each element's position among them. */
  public record Distinct(String values, String positions) {}

  private static final String SHAPE = "shape";
  private static final String AXIS = "axis";
  private static final String DTYPE = "dtype";

  private final Edit edit;
  private final OpRole role;
  private String device = "";
  private final List<Op> ops = new ArrayList<>();

  Emitter(Edit edit, OpRole role) {
    this.edit = edit;
    this.role = role;
  }

  /** The ops written since the last call. */
  public List<Op> take() {
    List<Op> taken = List.copyOf(ops);
    ops.clear();
    return taken;
  }

  /** Labels the ops from here on with a device, unless it is empty. */
  public Emitter on(String label) {
    device = label;
    return this;
  }

  public void add(Op op) {
    ops.add(op.withRole(role).onDevice(device));
  }

  public String constant(DataType type, double value, long... shape) {
    String result = edit.temporary("constant", TensorType.of(type, shape));
    fill(result, value);
    return result;
  }

  /** Fills a declared variable. The text form of the value keeps what a float would round. */
  public void fill(String target, double value) {
    TensorType type = edit.tensor(target);
    add(
        Op.of("fill_constant")
            .withOutput(OUT, target)
            .with(SHAPE, Value.longs(type.shape()))
            .with(DTYPE, Value.of(type.dataType().code()))
            .with("value", Value.of((float) value))
            .with(
                "str_value",
                Value.of(
                    type.dataType() == DataType.INT64
                        ? Long.toString((long) value)
                        : Decimals.of(value))));
  }

  public String apply(Unary function, String x) {
    return yielding(Op.of(function.type).withInput(X, x), edit.tensor(x));
  }

  public String apply(Binary function, String x, String y) {
    TensorType type = edit.tensor(edit.tensor(y).rank() > edit.tensor(x).rank() ? y : x);
    boolean compares = function == Binary.EQUAL || function == Binary.AT_LEAST;
    return yielding(
        binary(function, x, y), compares ? TensorType.of(DataType.BOOL, type.shape()) : type);
  }

  /** Takes each element from {@code x} where the condition holds, and else from {@code y}. */
  public String select(String condition, String x, String y) {
    return yielding(
        Op.of("where").withInput("Condition", condition).withInput(X, x).withInput(Y, y),
        edit.tensor(x));
  }

  public void applyInto(String target, Binary function, String x, String y) {
    add(binary(function, x, y).withOutput(OUT, target));
  }

  public void copyInto(String target, String x) {
    add(BasicOps.copy(x, target));
  }

  public String scale(String x, double factor) {
    return yielding(scaling(x, factor, 0), edit.tensor(x));
  }

  public void scaleInto(String target, String x, double factor, double bias) {
    add(scaling(x, factor, bias).withOutput(OUT, target));
  }

  /** The tensor itself, if it already has that type. */
  public String cast(String x, DataType to) {
    TensorType from = edit.tensor(x);
    if (from.dataType() == to) {
      return x;
    }
    String result =
        edit.temporary("cast", new TensorType(to, from.shape(), from.declaredLodLevel()));
    add(BasicOps.cast(x, from.dataType(), to, result));
    return result;
  }

  public String reshape(String x, long... shape) {
    TensorType type = TensorType.of(edit.tensor(x).dataType(), shape);
    String result = edit.temporary("reshape", type);
    reshapeInto(result, x, type.shape());
    return result;
  }

  public void reshapeInto(String target, String x, List<Long> shape) {
    add(
        withUnusedShape(Op.of("reshape2").withInput(X, x).withOutput(OUT, target))
            .with(SHAPE, Value.ints(shape.stream().map(Long::intValue).toList())));
  }

  /** Reshapes to the first {@code extents} extents of {@code like}, followed by {@code last}. */
  public void reshapeLikeInto(String target, String x, String like, int extents, long last) {
    String shape =
        concat(List.of(leadingExtents(like, extents), constant(DataType.INT32, (double) last, 1)));
    add(
        withUnusedShape(
            Op.of("reshape2").withInput(X, x).withInput("Shape", shape).withOutput(OUT, target)));
  }

  /** Gives {@code x} the sequence boundaries of {@code like}. */
  public void copyLodInto(String target, String x, String like) {
    add(
        Op.of("lod_reset")
            .withInput(X, x)
            .withInput(Y, like)
            .withOutput(OUT, target)
            .with("append", Value.of(false)));
  }

  /** Transposes a matrix. The result has no LoD. */
  public String transpose(String x) {
    TensorType type = edit.tensor(x);
    return yielding(
        withUnusedShape(Op.of("transpose2").withInput(X, x)).with(AXIS, Value.ints(List.of(1, 0))),
        TensorType.of(type.dataType(), type.shape().reverse()));
  }

  /** A matrix without its sequence boundaries, which a reshape would carry along unchanged. */
  public String withoutLod(String x) {
    return transpose(transpose(x));
  }

  /** Sparse rows as a whole tensor. */
  public String densify(String rows) {
    String zeros = edit.temporary("zeros", edit.tensor(rows));
    fill(zeros, 0);
    String result = edit.temporary("sum", edit.tensor(rows));
    add(BasicOps.sum(List.of(zeros, rows), result));
    return result;
  }

  public String matmul(String x, String y) {
    return yielding(
        Op.of("matmul_v2").withInput(X, x).withInput(Y, y),
        TensorType.of(
            DataType.FLOAT32, edit.tensor(x).shape().get(0), edit.tensor(y).shape().get(1)));
  }

  /** The mean of all elements, as a one-element vector. */
  public String mean(String x) {
    Op mean =
        Op.of("reduce_mean")
            .withInput(X, reshape(x, UNKNOWN))
            .with("dim", Value.ints(List.of(0)))
            .with("keep_dim", Value.of(true));
    return yielding(mean, TensorType.of(edit.tensor(x).dataType(), 1));
  }

  /** Joins tensors along their first extent. */
  public String concat(List<String> parts) {
    TensorType first = edit.tensor(parts.get(0));
    List<Long> shape = new ArrayList<>(first.shape());
    shape.set(0, UNKNOWN);
    String result = edit.temporary("concat", TensorType.of(first.dataType(), shape));
    concatInto(result, parts);
    return result;
  }

  public void concatInto(String target, List<String> parts) {
    add(BasicOps.concat(parts, target));
  }

  /** Cuts a matrix into equal groups of columns. */
  public List<String> splitColumns(String x, int count) {
    TensorType type = edit.tensor(x);
    TensorType part = TensorType.of(type.dataType(), UNKNOWN, type.shape().get(1) / count);
    List<String> parts =
        IntStream.range(0, count).mapToObj(i -> edit.temporary("split", part)).toList();
    add(
        Op.of("split")
            .withInput(X, x)
            .withOutput(OUT, parts)
            .with("num", Value.of(count))
            .with(AXIS, Value.of(1)));
    return parts;
  }

  public Distinct distinct(String ids) {
    TensorType vector = TensorType.of(DataType.INT64, UNKNOWN);
    Distinct result =
        new Distinct(edit.temporary("distinct", vector), edit.temporary("positions", vector));
    add(
        Op.of("unique")
            .withInput(X, ids)
            .withOutput(OUT, result.values())
            .withOutput("Index", result.positions())
            .withOutput("Indices", edit.temporary("unused", vector))
            .withOutput("Counts", edit.temporary("unused", vector))
            .with(DTYPE, Value.of(DataType.INT64.code()))
            .with("return_inverse", Value.of(true))
            .with("is_sorted", Value.of(true)));
    return result;
  }

  /** Adds up the rows that belong to each distinct value. */
  public void sumRowsInto(String target, String rows, Distinct groups) {
    String zeros = filled(groups.values(), DataType.FLOAT32, edit.tensor(rows).shape().get(1), 0);
    add(
        Op.of("scatter_nd_add")
            .withInput(X, zeros)
            .withInput("Index", reshape(groups.positions(), UNKNOWN, 1))
            .withInput("Updates", rows)
            .withOutput(OUT, target));
  }

  /** One row of equal values for each row of {@code like}. */
  public String filled(String like, DataType type, long width, double value) {
    return yielding(
        Op.of("fill_constant_batch_size_like")
            .withInput("Input", like)
            .with(SHAPE, Value.ints(List.of(-1, Math.toIntExact(width))))
            .with(DTYPE, Value.of(type.code()))
            .with("value", Value.of((float) value)),
        TensorType.of(type, UNKNOWN, width));
  }

  /** Cuts a matrix of floats into parts of these widths. */
  public List<String> splitColumns(String x, List<Integer> widths) {
    List<String> parts =
        widths.stream()
            .map(
                width -> edit.temporary("columns", TensorType.of(DataType.FLOAT32, UNKNOWN, width)))
            .toList();
    add(
        Op.of("split")
            .withInput(X, x)
            .withOutput(OUT, parts)
            .with("sections", Value.ints(widths))
            .with("axis", Value.of(1)));
    return parts;
  }

  /** The first extents of a tensor's shape at run time. */
  public String leadingExtents(String x, int count) {
    String all =
        yielding(
            Op.of(SHAPE).withInput("Input", x),
            TensorType.of(DataType.INT32, edit.tensor(x).rank()));
    String leading = edit.temporary("slice", TensorType.of(DataType.INT32, count));
    add(BasicOps.rows(all, 0, count, leading).with("infer_flags", Value.ints(List.of(1))));
    return leading;
  }

  private static Op binary(Binary function, String x, String y) {
    return Op.of(function.type).withInput(X, x).withInput(Y, y).with(AXIS, Value.of(-1));
  }

  private static Op scaling(String x, double factor, double bias) {
    return Op.of("scale")
        .withInput(X, x)
        .with("scale", Value.of((float) factor))
        .with("bias", Value.of((float) bias))
        .with("bias_after_scale", Value.of(true));
  }

  /** Paddle demands an output that only the op's gradient would use. */
  private Op withUnusedShape(Op op) {
    return op.withOutput("XShape", edit.temporary("unused", TensorType.of(DataType.FLOAT32, 0)));
  }

  private String yielding(Op op, TensorType type) {
    String result = edit.temporary(op.type(), type);
    add(op.withOutput(OUT, result));
    return result;
  }
}
