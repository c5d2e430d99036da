package scull.passes.speed;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Slot;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.BasicOps;
import scull.ir.op.OpTraits;
import scull.ir.op.OverTrainers;
import scull.ir.op.Slots;
import scull.ir.shape.Columns;
import scull.ir.shape.MatrixProduct;
import scull.ir.shape.Reshapes;
import scull.ir.shape.Shape;

/**
 * An op that could also run on stacks of its operands.
 *
 * @param operands without those that it reads only for their shapes, if a stack does not need them
 */
record Work(int index, Op op, Kind kind, List<Port> operands, List<Port> results) {
  static final String OUT_GRADIENT = Slots.gradientOf(OUT);

  /** With the axis of the stack, Paddle's kernels still take such a tensor. */
  private static final int HIGHEST_RANK = 4;

  private static final int MOST_JOINED = 8;

  /** What changes when the op runs on stacks. A gradient op is of the kind of its op. */
  enum Kind {
    RESHAPE,
    TRANSPOSE,
    /** A slice that takes one of the equal parts of each row. */
    PART,
    /** The gradient op of such a slice. It is batched only with the sum that reads it. */
    PART_GRADIENT,
    MAP,
    BINARY,
    PRODUCT,
    /** It has an axis or a list of them, which moves by one. */
    ALONG_AXIS,
    SUM
  }

  /** One argument of an op. That of a gradient which is not wanted has the empty name. */
  record Port(String slot, String name, Shape shape) {}

  static Optional<Work> of(Dataflow flow, int index, Tensors tensors) {
    Op op = flow.op(index);
    Kind kind =
        Scope.isMovable(op) && op.role() != OpRole.LEARNING_RATE
            ? kind(flow, index, tensors).orElse(null)
            : null;
    if (kind == null) {
      return Optional.empty();
    }
    List<Port> operands = new ArrayList<>();
    List<Port> results = new ArrayList<>();
    if (!addPorts(op.inputs(), tensors, operands) || !addPorts(op.outputs(), tensors, results)) {
      return Optional.empty();
    }
    for (Port operand : operands) {
      int writer = flow.before(index, operand.name()).writer();
      boolean isSet =
          writer == Dataflow.ENTRY
              ? flow.isPersistable(operand.name()) || flow.isFeed(operand.name())
              : OverTrainers.of(flow.op(writer)).isEmpty();
      if (!isSet) {
        return Optional.empty();
      }
    }
    if (kind == Kind.PART_GRADIENT) {
      operands.removeIf(operand -> operand.slot().equals(Columns.INPUT));
    }
    return operands.isEmpty() || results.isEmpty()
        ? Optional.empty()
        : Optional.of(new Work(index, op, kind, operands, results));
  }

  Port operand(String slot) {
    return operands.stream().filter(port -> port.slot().equals(slot)).findFirst().orElseThrow();
  }

  Port result() {
    return results.get(0);
  }

  boolean isGradient() {
    return OpTraits.forwardType(op).isPresent();
  }

  /** The tensor that a slice cuts, or that its gradient op fills. */
  Shape whole() {
    return kind == Kind.PART ? operands.get(0).shape() : result().shape();
  }

  Columns columns() {
    return Columns.of(op, whole()).orElseThrow();
  }

  private static boolean addPorts(List<Slot> slots, Tensors tensors, List<Port> ports) {
    for (Slot slot : slots) {
      for (String name :
          slot.name().equals(Reshapes.OLD_SHAPE) ? List.<String>of() : slot.arguments()) {
        if (name.equals(Var.EMPTY)) {
          if (slot.arguments().size() > 1) {
            ports.add(new Port(slot.name(), name, Shape.of(List.of())));
          }
          continue;
        }
        Shape shape = tensors.of(name).orElse(null);
        if (shape == null || shape.rank() > HIGHEST_RANK) {
          return false;
        }
        ports.add(new Port(slot.name(), name, shape));
      }
    }
    return true;
  }

  private static Optional<Kind> kind(Dataflow flow, int index, Tensors tensors) {
    Op op = flow.op(index);
    boolean isGradient = OpTraits.forwardType(op).isPresent();
    String type = OpTraits.forwardType(op).orElse(op.type());
    Optional<Shape> x = tensors.input(op, X);
    if (op.type().equals("assign")) {
      return tensors.allAlike(op).map(shape -> Kind.RESHAPE);
    }
    if (Reshapes.isReshape(op) || Reshapes.isGradient(op) || type.equals("transpose2")) {
      Optional<Op> forward = isGradient ? forward(flow, index) : Optional.of(op);
      return forward
          .filter(found -> rearranges(found, tensors))
          .filter(
              found ->
                  !isGradient
                      || (tensors.input(op, OUT_GRADIENT).equals(tensors.output(found, OUT))
                          && tensors
                              .output(op, Slots.gradientOf(X))
                              .equals(tensors.input(found, X))))
          .map(found -> type.equals("transpose2") ? Kind.TRANSPOSE : Kind.RESHAPE);
    }
    if (OpTraits.has(type, OpTraits.Trait.MAPS)) {
      return tensors.allAlike(op).filter(shape -> hasOnlyDataSlots(op)).map(shape -> Kind.MAP);
    }
    if (MatrixProduct.covers(op)) {
      return tensors.product(op).map(product -> Kind.PRODUCT);
    }
    return switch (type) {
      case "slice" ->
          tensors
              .input(op, Columns.INPUT)
              .flatMap(whole -> Columns.of(op, whole).filter(part -> isPart(part, whole)))
              .filter(
                  part ->
                      Optional.of(part.shape())
                          .equals(
                              isGradient
                                  ? tensors.input(op, OUT_GRADIENT)
                                  : tensors.output(op, OUT)))
              .map(part -> isGradient ? Kind.PART_GRADIENT : Kind.PART);
      case "sum" -> tensors.allAlike(op).filter(shape -> BasicOps.isSum(op)).map(shape -> Kind.SUM);
      case "reduce_sum", "reduce_mean", "reduce_max", "reduce_min" ->
          x.filter(shape -> !op.flag("reduce_all") && op.integer("out_dtype", -1) == -1)
              .filter(shape -> areInner(op.integers("dim"), shape) && hasOnlyDataSlots(op))
              .map(shape -> Kind.ALONG_AXIS);
      case "softmax" ->
          tensors
              .allAlike(op)
              .filter(shape -> areInner(List.of(op.integer("axis", -1)), shape))
              .map(shape -> Kind.ALONG_AXIS);
      case "concat" ->
          op.firstInput(X)
              .flatMap(tensors::of)
              .filter(shape -> op.input(X).size() <= MOST_JOINED && hasOnlyDataSlots(op))
              .filter(shape -> areInner(List.of(op.integer("axis", 0)), shape))
              .filter(
                  shape ->
                      op.inputNames().stream()
                          .allMatch(
                              name ->
                                  tensors
                                      .of(name)
                                      .filter(other -> other.rows() == shape.rows())
                                      .isPresent()))
              .map(shape -> Kind.ALONG_AXIS);
      default ->
          tensors
              .broadcast(op)
              .filter(
                  both ->
                      both.result().hasRows()
                          || (x.equals(tensors.input(op, Y)) && op.integer("axis", -1) == -1))
              .map(both -> Kind.BINARY);
    };
  }

  /** The op whose old shape a gradient op reads. */
  private static Optional<Op> forward(Dataflow flow, int gradient) {
    return flow.op(gradient)
        .firstInput(Reshapes.OLD_SHAPE)
        .map(flow::writers)
        .filter(writers -> writers.size() == 1 && flow.op(gradient).inputNames().size() == 2)
        .map(writers -> flow.op(writers.get(0)));
  }

  private static boolean rearranges(Op op, Tensors tensors) {
    Optional<Shape> result =
        tensors
            .input(op, X)
            .flatMap(
                x ->
                    op.type().equals("transpose2")
                        ? Reshapes.order(op, x).map(order -> Reshapes.transposed(x, order))
                        : Reshapes.result(op, x));
    return result.filter(shape -> shape.rank() <= HIGHEST_RANK).isPresent()
        && result.equals(tensors.output(op, OUT));
  }

  private static boolean isPart(Columns part, Shape whole) {
    return part.first() % part.width() == 0 && whole.width() % part.width() == 0;
  }

  private static boolean areInner(List<Long> axes, Shape shape) {
    return !axes.isEmpty()
        && axes.stream()
            .map(shape::axis)
            .allMatch(axis -> axis >= (shape.hasRows() ? 1 : 0) && axis < shape.rank());
  }

  /** Another slot would give a setting, which cannot be stacked. */
  private static boolean hasOnlyDataSlots(Op op) {
    return op.inputs().stream()
        .allMatch(
            slot ->
                slot.arguments().isEmpty() || List.of(X, OUT, OUT_GRADIENT).contains(slot.name()));
  }
}
