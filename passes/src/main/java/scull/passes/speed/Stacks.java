package scull.passes.speed;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.edit.Edit;
import scull.ir.op.BasicOps;
import scull.ir.op.Batched;
import scull.ir.shape.MatrixProduct;
import scull.ir.shape.Reshapes;
import scull.ir.shape.Shape;

/** Writes the ops that make stacks, rearrange them and take them apart. */
final class Stacks {
  /** A variable that holds so many lanes of that shape. No op writes it twice. */
  record Stacked(String name, int lanes, Shape shape) {}

  private static final String AXIS = "axis";
  private static final String SHAPE = "shape";
  private static final String INDEX = "Index";

  private final Edit edit;
  private final List<Op> ops;
  private final Map<List<Object>, Stacked> made = new HashMap<>();
  private Op place = Op.of("");

  Stacks(Edit edit, List<Op> ops) {
    this.edit = edit;
    this.ops = ops;
  }

  /** The ops from here on stand in the part of the step that this one is in. */
  void inPlaceOf(Op op) {
    if (!Scope.segment(op).equals(Scope.segment(place))) {
      made.clear();
    }
    place = op;
  }

  void add(Op op) {
    ops.add(Scope.inPlaceOf(place, Batched.mark(op)));
  }

  Stacked declare(int lanes, Shape shape) {
    return new Stacked(temporary("stack", withLanes(lanes, shape)), lanes, shape);
  }

  /** What has been made from the same key is not made again. */
  Stacked once(List<Object> key, Supplier<Stacked> maker) {
    Stacked known = made.get(key);
    if (known == null) {
      known = maker.get();
      made.put(key, known);
    }
    return known;
  }

  Stacked stack(List<String> names, Shape shape) {
    Stacked result = declare(names.size(), shape);
    add(Op.of("stack").withInput(X, names).withOutput(Y, result.name()).with(AXIS, Value.of(0)));
    return result;
  }

  void unstack(Stacked stack, List<String> names) {
    add(Op.of("unbind").withInput(X, stack.name()).withOutput(OUT, names).with(AXIS, Value.of(0)));
  }

  Stacked select(Stacked stack, List<Integer> lanes) {
    if (isEach(lanes, stack.lanes())) {
      return stack;
    }
    return once(
        List.of("select", stack, lanes),
        () ->
            yielding(
                Op.of("gather").withInput(X, stack.name()).withInput(INDEX, indices(lanes, false)),
                lanes.size(),
                stack.shape()));
  }

  Stacked reshape(Stacked stack, Shape shape) {
    if (stack.shape().equals(shape)) {
      return stack;
    }
    return once(
        List.of("reshape", stack, shape),
        () ->
            yielding(
                reshaping(stack.name(), withLanes(stack.lanes(), shape)), stack.lanes(), shape));
  }

  Stacked transpose(Stacked stack, List<Long> order) {
    List<Long> all = new ArrayList<>(List.of(0L));
    order.forEach(axis -> all.add(axis + 1));
    return yielding(
        transposing(stack.name(), all), stack.lanes(), Reshapes.transposed(stack.shape(), order));
  }

  /** A tensor cut into equal parts of each row, as one lane for each. */
  Stacked cut(String name, Shape whole, long width) {
    long parts = whole.width() / width;
    List<Long> extents = List.of(Math.max(whole.rows(), TensorType.UNKNOWN), parts, width);
    String byRow = temporary("parts", extents);
    add(reshaping(name, extents).withOutput(OUT, byRow));
    return yielding(
        transposing(byRow, List.of(1L, 0L, 2L)), (int) parts, Shape.matrix(whole.rows(), width));
  }

  /** The reverse of {@link #cut}. */
  void join(Stacked parts, Shape whole, String result) {
    List<Long> lane = parts.shape().declared();
    String byRow = temporary("parts", List.of(lane.get(0), (long) parts.lanes(), lane.get(1)));
    add(transposing(parts.name(), List.of(1L, 0L, 2L)).withOutput(OUT, byRow));
    add(reshaping(byRow, whole.declared()).withOutput(OUT, result));
  }

  Stacked zeros(int lanes, Stacked like) {
    return yielding(filling(like, withLanes(lanes, like.shape()), 1, 0), lanes, like.shape());
  }

  /** Adds each lane of the addends to the lane of the totals that is named for it. */
  Stacked addInto(Stacked totals, List<Integer> targets, Stacked addends) {
    return yielding(
        Op.of("scatter_nd_add")
            .withInput(X, totals.name())
            .withInput(INDEX, indices(targets, true))
            .withInput("Updates", addends.name()),
        totals.lanes(),
        totals.shape());
  }

  Stacked sum(List<Stacked> addends) {
    Stacked first = addends.get(0);
    return addends.size() == 1
        ? first
        : yielding(
            BasicOps.sum(addends.stream().map(Stacked::name).toList(), ""),
            first.lanes(),
            first.shape());
  }

  /**
   * Each lane's one row, as often as the other has rows. Paddle broadcasts this 50 times slower.
   */
  Stacked repeatRow(Stacked row, Stacked like) {
    return once(
        List.of("repeat", row, like.shape().rows()),
        () -> byOnes(like, false, row, row.shape().with(0, like.shape().rows())));
  }

  Stacked addRows(Stacked matrices) {
    return byOnes(matrices, true, matrices, matrices.shape().with(0, 1));
  }

  private Stacked byOnes(Stacked like, boolean asRow, Stacked factor, Shape result) {
    Stacked ones =
        once(
            List.of("ones", like.shape().rows()),
            () -> {
              List<Long> column = List.of(TensorType.UNKNOWN, 1L);
              String name = temporary("ones", column);
              add(filling(like, column, 0, 1).withOutput(OUT, name));
              return new Stacked(name, 0, Shape.of(column));
            });
    return yielding(
        new MatrixProduct(asRow, false, result)
            .op(false)
            .withInput(X, ones.name())
            .withInput(Y, factor.name()),
        factor.lanes(),
        result);
  }

  Op reshaping(String x, List<Long> extents) {
    return rearranging("reshape2", x).with(SHAPE, ints(extents));
  }

  Op transposing(String x, List<Long> order) {
    return rearranging("transpose2", x).with(AXIS, ints(order));
  }

  String temporary(String hint, List<Long> extents) {
    return edit.temporary(hint, TensorType.of(DataType.FLOAT32, extents));
  }

  static boolean isEach(List<Integer> lanes, int count) {
    return lanes.size() == count && IntStream.range(0, count).allMatch(i -> lanes.get(i) == i);
  }

  private Op rearranging(String type, String x) {
    return Op.of(type)
        .withInput(X, x)
        .withOutput(Reshapes.OLD_SHAPE, temporary("unused", List.of(0L)));
  }

  private static Op filling(Stacked like, List<Long> extents, int axisOfRows, float value) {
    return Op.of("fill_constant_batch_size_like")
        .withInput("Input", like.name())
        .with(SHAPE, ints(extents))
        .with("input_dim_idx", Value.of(1))
        .with("output_dim_idx", Value.of(axisOfRows))
        .with("dtype", Value.of(DataType.FLOAT32.code()))
        .with("value", Value.of(value));
  }

  private String indices(List<Integer> lanes, boolean asColumn) {
    List<Long> extents = asColumn ? List.of((long) lanes.size(), 1L) : List.of((long) lanes.size());
    return once(
            List.of("indices", lanes, asColumn),
            () -> {
              String name = edit.temporary("lanes", TensorType.of(DataType.INT32, extents));
              add(
                  Op.of("assign_value")
                      .withOutput(OUT, name)
                      .with(SHAPE, ints(extents))
                      .with("dtype", Value.of(DataType.INT32.code()))
                      .with("int32_values", Value.ints(lanes)));
              return new Stacked(name, 0, Shape.of(extents));
            })
        .name();
  }

  private Stacked yielding(Op op, int lanes, Shape shape) {
    Stacked result = declare(lanes, shape);
    add(op.withOutput(OUT, result.name()));
    return result;
  }

  private static List<Long> withLanes(int lanes, Shape shape) {
    List<Long> extents = new ArrayList<>(List.of((long) lanes));
    extents.addAll(shape.declared());
    return extents;
  }

  private static Value ints(List<Long> values) {
    return Value.ints(values.stream().map(Math::toIntExact).toList());
  }
}
