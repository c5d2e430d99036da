package scull.train.layer;

import static scull.ir.TensorType.UNKNOWN;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.List;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.build.Initializer;
import scull.ir.build.OpBuilder;
import scull.ir.build.ProgramBuilder;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.op.Slots;

/** A builder, with the checks and the shape arithmetic that all layers need. */
record Graph(ProgramBuilder builder) {
  private static final DiagnosticType MISFIT =
      DiagnosticType.error("layer-misfit", "%s %s", "%3$s");

  static void require(boolean holds, String layer, String fault, String remedy) {
    if (!holds) {
      throw new UsageException(MISFIT.with(layer, fault, remedy));
    }
  }

  static void requirePositive(String layer, String what, long count) {
    require(count > 0, layer, "has " + count + " as its " + what, "give at least 1");
  }

  TensorType type(String name) {
    return builder.type(name);
  }

  /** Such as {@code "x", float32[-1, 8]}. */
  String shown(String name) {
    TensorType type = type(name);
    return '"' + name + "\", " + type.dataType().label() + type.shape();
  }

  /** The type of an argument that must hold real numbers, along at least so many axes. */
  TensorType real(String layer, String name, int leastRank) {
    TensorType type = type(name);
    require(
        type.dataType() == DataType.FLOAT32,
        layer,
        "takes float32, and got " + shown(name),
        "look ids up in an embedding, or convert numbers with toFloat");
    require(
        type.rank() >= leastRank,
        layer,
        "takes " + leastRank + " axes or more, and got " + shown(name),
        "reshape it; the batch counts as an axis");
    return type;
  }

  /** The last extent of real numbers, which a weight must fit. */
  long width(String layer, String name) {
    TensorType type = real(layer, name, 2);
    long width = type.shape().get(type.rank() - 1);
    require(
        width != UNKNOWN,
        layer,
        "must know the last extent of " + shown(name),
        "pool over that axis first, or give the feed a fixed size");
    return width;
  }

  /** Counts a negative axis from the end. */
  int axis(String layer, String name, int axis, int rank) {
    require(
        axis >= -rank && axis < rank,
        layer,
        "has no axis " + axis + " to work along in " + shown(name),
        "count from 0, which is the batch, or back from -1");
    return axis < 0 ? axis + rank : axis;
  }

  OpBuilder op(String type, String x) {
    return builder.op(type).input(Slots.X, x);
  }

  String weight(String name, Initializer initializer, long... shape) {
    return builder.parameter(name, TensorType.of(DataType.FLOAT32, shape), initializer);
  }

  String temporary(String hint, TensorType type) {
    return builder.variable(builder.freshName(hint), type);
  }

  /** A value through which no gradient passes. */
  String constant(String hint, TensorType type) {
    return builder.variable(
        Var.of(builder.freshName(hint), type).with(Var.Flag.STOP_GRADIENT, true));
  }

  /** For the ops that keep their input's shape for their gradient. */
  String rearranged(String type, String x, String attribute, List<Integer> values, TensorType out) {
    List<Long> kept = ImmutableList.<Long>builder().add(0L).addAll(type(x).shape()).build();
    return op(type, x)
        .attribute(attribute, Value.ints(values))
        .output("XShape", constant(type, TensorType.of(out.dataType(), kept)))
        .result(out);
  }

  /** Keeps the first {@code kept} extents, whatever they are when the step runs. */
  String reshaped(String x, int kept, List<Long> rest) {
    TensorType type = type(x);
    List<Long> shape = new ArrayList<>(type.shape().subList(0, kept));
    List<Integer> codes = new ArrayList<>(Lists.transform(shape, extent -> 0));
    shape.addAll(rest);
    rest.forEach(extent -> codes.add(Math.toIntExact(extent)));
    return rearranged("reshape2", x, "shape", codes, shaped(type, shape));
  }

  /** Another shape with the same first axis, and so the same sequences. */
  static TensorType shaped(TensorType like, List<Long> shape) {
    return TensorType.of(like.dataType(), shape).withLodLevel(like.lodLevel());
  }

  static TensorType withExtent(TensorType type, int axis, long extent) {
    List<Long> shape = new ArrayList<>(type.shape());
    shape.set(axis, extent);
    return shaped(type, shape);
  }

  /** Whether two extents can be the same when the step runs. */
  static boolean agree(long one, long other) {
    return one == other || one == UNKNOWN || other == UNKNOWN;
  }

  /** As in NumPy, except that a batch may not meet another axis, which is all but always a slip. */
  List<Long> broadcast(String layer, String x, String y, int ignoredAxes) {
    List<Long> left = leading(x, ignoredAxes);
    List<Long> right = leading(y, ignoredAxes);
    List<Long> longer = left.size() >= right.size() ? left : right;
    List<Long> shorter = left.size() >= right.size() ? right : left;
    int offset = longer.size() - shorter.size();
    boolean fits = offset == 0 || shorter.isEmpty() || shorter.get(0) != UNKNOWN;
    List<Long> shape = new ArrayList<>(longer);
    for (int axis = 0; axis < shorter.size(); axis++) {
      long one = longer.get(offset + axis);
      long other = shorter.get(axis);
      fits &= one == 1 || other == 1 || agree(one, other);
      shape.set(offset + axis, one == 1 ? other : other == 1 ? one : Math.max(one, other));
    }
    require(
        fits,
        layer,
        "cannot line up " + shown(x) + " with " + shown(y),
        "reshape one of them, so that each axis has the same extent in both, or 1");
    return shape;
  }

  private List<Long> leading(String name, int ignoredAxes) {
    List<Long> shape = type(name).shape();
    return shape.subList(0, shape.size() - ignoredAxes);
  }
}
