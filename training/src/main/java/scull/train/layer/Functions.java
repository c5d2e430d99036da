package scull.train.layer;

import static scull.ir.TensorType.UNKNOWN;
import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import com.google.common.primitives.Ints;
import com.google.common.primitives.Longs;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.Value;

/**
 * The part of {@link Layers} that has no weights. Each call takes variables by name, adds its ops,
 * and gives the name of its result. Axis 0 is the batch, and a negative axis counts from the end.
 */
public class Functions {
  final Graph graph;

  Functions(Graph graph) {
    this.graph = graph;
  }

  public String relu(String x) {
    return each("relu", x);
  }

  public String leakyRelu(String x, double slope) {
    TensorType type = graph.real("leakyRelu", x, 0);
    return graph.op("leaky_relu", x).attribute("alpha", (float) slope).result(type);
  }

  public String gelu(String x) {
    return each("gelu", x);
  }

  public String silu(String x) {
    return each("silu", x);
  }

  public String sigmoid(String x) {
    return each("sigmoid", x);
  }

  public String tanh(String x) {
    return each("tanh", x);
  }

  /** Along the last axis. */
  public String softmax(String x) {
    TensorType type = graph.real("softmax", x, 2);
    return graph.op("softmax", x).attribute("axis", -1).result(type);
  }

  public String square(String x) {
    return each("square", x);
  }

  public String abs(String x) {
    return each("abs", x);
  }

  public String exp(String x) {
    return each("exp", x);
  }

  public String log(String x) {
    return each("log", x);
  }

  /** {@code x * factor + offset}. */
  public String scale(String x, double factor, double offset) {
    TensorType type = graph.real("scale", x, 0);
    return graph
        .op("scale", x)
        .attribute("scale", (float) factor)
        .attribute("bias", (float) offset)
        .attribute("bias_after_scale", true)
        .result(type);
  }

  /** Like the other three, it repeats an axis of extent 1 to fit the other side. */
  public String add(String first, String... others) {
    String total = first;
    for (String other : others) {
      total = pairwise("add", "elementwise_add", total, other);
    }
    return total;
  }

  public String subtract(String x, String y) {
    return pairwise("subtract", "elementwise_sub", x, y);
  }

  public String multiply(String x, String y) {
    return pairwise("multiply", "elementwise_mul", x, y);
  }

  public String divide(String x, String y) {
    return pairwise("divide", "elementwise_div", x, y);
  }

  /** The matrix product over the last two axes. */
  public String matmul(String x, String y) {
    TensorType left = graph.real("matmul", x, 2);
    TensorType right = graph.real("matmul", y, 2);
    Graph.require(
        Graph.agree(left.shape().get(left.rank() - 1), right.shape().get(right.rank() - 2)),
        "matmul",
        "cannot multiply " + graph.shown(x) + " by " + graph.shown(y),
        "give the first as many columns as the second has rows");
    List<Long> shape = graph.broadcast("matmul", x, y, 2);
    shape.add(left.shape().get(left.rank() - 2));
    shape.add(right.shape().get(right.rank() - 1));
    return graph
        .op("matmul_v2", x)
        .input(Y, y)
        .attribute("trans_x", false)
        .attribute("trans_y", false)
        .result(Graph.shaped(left, shape));
  }

  /** The sum of products along the last axis, which stays with extent 1. */
  public String dot(String x, String y) {
    return reduce("reduce_sum", multiply(x, y), -1, true);
  }

  /** The axis stays, with extent 1. */
  public String sum(String x, int axis) {
    return reduce("reduce_sum", x, axis, true);
  }

  /** The axis stays, with extent 1. */
  public String mean(String x, int axis) {
    return reduce("reduce_mean", x, axis, true);
  }

  /** Of all elements, as one number. */
  public String mean(String x) {
    int rank = graph.real("mean", x, 1).rank();
    return graph
        .op("reduce_mean", x)
        .attribute("dim", Value.ints(IntStream.range(0, rank).boxed().toList()))
        .attribute("keep_dim", false)
        .attribute("reduce_all", true)
        .result(TensorType.of(DataType.FLOAT32));
  }

  /** Joins along the last axis. */
  public String concat(String... parts) {
    TensorType first = alike("concat", parts, 1);
    long extent = 0;
    for (String part : parts) {
      long own = graph.type(part).shape().get(first.rank() - 1);
      extent = extent == UNKNOWN || own == UNKNOWN ? UNKNOWN : extent + own;
    }
    return graph
        .builder()
        .op("concat")
        .input(X, parts)
        .attribute("axis", first.rank() - 1)
        .result(Graph.withExtent(first, first.rank() - 1, extent));
  }

  /** Lines values of one shape up along a new axis 1. */
  public String stack(String... parts) {
    TensorType first = alike("stack", parts, 0);
    List<Long> shape = new ArrayList<>(first.shape());
    shape.add(1, (long) parts.length);
    return graph
        .builder()
        .op("stack")
        .input(X, parts)
        .attribute("axis", 1)
        .result(Y, TensorType.of(first.dataType(), shape));
  }

  /** The entries of an axis from {@code from}, up to but not including {@code to}. */
  public String slice(String x, int axis, int from, int to) {
    TensorType type = graph.type(x);
    int along = graph.axis("slice", x, axis, type.rank());
    Graph.require(
        0 <= from && from < to && to <= type.shape().get(along),
        "slice",
        "cannot take " + from + " to " + to + " from axis " + axis + " of " + graph.shown(x),
        "stay within an axis of fixed extent");
    return graph
        .builder()
        .op("slice")
        .input("Input", x)
        .attribute("axes", Value.ints(List.of(along)))
        .attribute("starts", Value.ints(List.of(from)))
        .attribute("ends", Value.ints(List.of(to)))
        .result(Graph.withExtent(type, along, to - from));
  }

  /** Gives each sample another shape. The batch is not part of {@code shape}. */
  public String reshape(String x, long... shape) {
    long wanted = TensorType.of(DataType.FLOAT32, shape).elements().orElse(0);
    Graph.require(
        wanted == perSample("reshape", x),
        "reshape",
        "cannot give the samples of " + graph.shown(x) + " the shape " + Longs.asList(shape),
        "give every extent but the batch's, with the same product as before");
    return graph.reshaped(x, 1, Longs.asList(shape));
  }

  /** Makes one row of each sample. */
  public String flatten(String x) {
    return reshape(x, perSample("flatten", x));
  }

  /** {@code order} lists every axis once. */
  public String transpose(String x, int... order) {
    TensorType type = graph.type(x);
    Graph.require(
        IntStream.of(order)
            .sorted()
            .boxed()
            .toList()
            .equals(IntStream.range(0, type.rank()).boxed().toList()),
        "transpose",
        "cannot put the axes of " + graph.shown(x) + " in the order " + Ints.asList(order),
        "list each axis once, counting from 0");
    List<Long> shape = IntStream.of(order).mapToObj(type.shape()::get).toList();
    return graph.rearranged(
        "transpose2", x, "axis", Ints.asList(order), TensorType.of(type.dataType(), shape));
  }

  /** Whole numbers, such as labels, as real ones. */
  public String toFloat(String x) {
    TensorType type = graph.type(x);
    return type.dataType() == DataType.FLOAT32
        ? x
        : graph
            .op("cast", x)
            .attribute("in_dtype", type.dataType().code())
            .attribute("out_dtype", DataType.FLOAT32.code())
            .result(TensorType.of(DataType.FLOAT32, type.shape()).withLodLevel(type.lodLevel()));
  }

  /** The same value, through which no gradient passes. */
  public String detach(String x) {
    String result = graph.constant("detach", graph.type(x));
    graph.op("assign", x).output(OUT, result).add();
    return result;
  }

  String reduce(String type, String x, int axis, boolean keepsAxis) {
    String layer = type.substring("reduce_".length());
    TensorType whole = graph.real(layer, x, 1);
    int along = graph.axis(layer, x, axis, whole.rank());
    List<Long> shape = new ArrayList<>(Graph.withExtent(whole, along, 1).shape());
    if (!keepsAxis) {
      shape.remove(along);
    }
    return graph
        .op(type, x)
        .attribute("dim", Value.ints(List.of(along)))
        .attribute("keep_dim", keepsAxis)
        .attribute("reduce_all", false)
        .result(Graph.shaped(whole, shape).withLodLevel(along == 0 ? 0 : whole.lodLevel()));
  }

  private String each(String type, String x) {
    TensorType same = graph.real(type, x, 0);
    return graph.op(type, x).result(same);
  }

  private String pairwise(String layer, String type, String x, String y) {
    TensorType left = graph.real(layer, x, 0);
    graph.real(layer, y, 0);
    TensorType result = Graph.shaped(left, graph.broadcast(layer, x, y, 0));
    return graph.op(type, x).input(Y, y).attribute("axis", -1).result(result);
  }

  private long perSample(String layer, String x) {
    TensorType type = graph.type(x);
    long count =
        type.rank() == 0
            ? 0
            : TensorType.of(type.dataType(), type.shape().subList(1, type.rank()))
                .elements()
                .orElse(0);
    Graph.require(
        count > 0,
        layer,
        "must know the size of a sample of " + graph.shown(x),
        "pool over the unknown axis first, or give the feed a fixed size");
    return count;
  }

  /** The first part's type, if all agree on it but for their last axes. */
  private TensorType alike(String layer, String[] parts, int freeAxes) {
    Graph.requirePositive(layer, "number of parts", parts.length);
    TensorType first = graph.type(parts[0]);
    for (String part : parts) {
      TensorType type = graph.type(part);
      Graph.require(
          first.rank() > freeAxes
              && type.rank() == first.rank()
              && type.dataType() == first.dataType()
              && type.lodLevel() == first.lodLevel()
              && IntStream.range(0, first.rank() - freeAxes)
                  .allMatch(axis -> Graph.agree(type.shape().get(axis), first.shape().get(axis))),
          layer,
          "cannot join " + graph.shown(parts[0]) + " with " + graph.shown(part),
          "flatten, pool or reshape them to the same type and axes");
    }
    return first;
  }
}
