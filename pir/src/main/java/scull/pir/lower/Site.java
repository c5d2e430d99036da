package scull.pir.lower;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.spelling.Decimals;
import scull.pir.graph.Constants;
import scull.pir.graph.Node;
import scull.pir.graph.Tensor;

/**
 * One PIR op, as its rule sees it. An operand or an attribute that the rule leaves unread makes the
 * op a refused one, so that nothing that a later Paddle adds is passed over.
 */
final class Site {
  private static final ImmutableSet<String> NO_EFFECT =
      ImmutableSet.of(
          Node.LAYER,
          Node.CALL_STACK,
          "place",
          "op_role",
          "chunk_id",
          "origin_id",
          "stop_gradient");

  final Node node;
  final Lowering lowering;
  private final Set<String> readAttributes = new HashSet<>();
  private final BitSet readOperands = new BitSet();

  Site(Node node, Lowering lowering) {
    this.node = node;
    this.lowering = lowering;
  }

  /** Begins an op of the old kind. */
  Call op(String type) {
    return new Call(this, type);
  }

  void requireAllRead() {
    for (String name : node.attributes().keySet()) {
      if (!readAttributes.contains(name) && !NO_EFFECT.contains(name)) {
        throw new Refusal("with the attribute " + name);
      }
    }
    for (int position = 0; position < node.operands().size(); position++) {
      if (!readOperands.get(position) && !node.operand(position).isEmpty()) {
        throw new Refusal("with an operand at position " + position);
      }
    }
  }

  List<Tensor> operand(int position) {
    readOperands.set(position);
    return node.operand(position);
  }

  Tensor tensor(int position) {
    List<Tensor> operand = operand(position);
    if (operand.size() != 1) {
      throw new Refusal("without one tensor at position " + position);
    }
    return operand.get(0);
  }

  String in(int position) {
    return lowering.nameOf(tensor(position));
  }

  /** An operand in the type of the result, to which Paddle 3 converts it by itself. */
  String promoted(int position) {
    return cast(in(position), resultType().dataType());
  }

  List<String> all(int position) {
    return operand(position).stream().map(lowering::nameOf).toList();
  }

  TensorType type(int position) {
    return typeOf(tensor(position));
  }

  TensorType type(String name) {
    return lowering.variables.type(name);
  }

  TensorType resultType() {
    Refusal.unless(!node.result(0).isEmpty(), "without a result");
    return typeOf(node.result(0).get(0));
  }

  static TensorType typeOf(Tensor tensor) {
    return tensor
        .type()
        .orElseThrow(() -> new Refusal("on a value that is no dense tensor of numbers"));
  }

  /** Whether the file is from after Paddle 3.0, which settled ties as Paddle 2 does. */
  boolean hasNewerTies() {
    return lowering.graph.version() > 1;
  }

  /** Whether it does, and a gradient may pass through this op. */
  boolean sharesGradientOfTies() {
    return hasNewerTies()
        && node.result(0).stream().anyMatch(result -> result.isReal() && !result.stopsGradient());
  }

  Optional<Number> knownNumber(int position) {
    return Constants.single(operand(position));
  }

  Number number(int position, String what) {
    return knownNumber(position).orElseThrow(() -> computed(what));
  }

  /** The entries of a shape or a list of axes, of which each may be known or not. */
  List<Optional<Long>> entries(int position) {
    List<Tensor> parts = operand(position);
    if (parts.size() == 1 && parts.get(0).producer().type().equals("stack")) {
      parts = parts.get(0).producer().operand(0);
    }
    List<Optional<Long>> entries = new ArrayList<>();
    for (Tensor part : parts) {
      Optional<List<Number>> known = Constants.of(part);
      if (known.isPresent()) {
        known.get().forEach(number -> entries.add(Optional.of(number.longValue())));
      } else {
        long count = typeOf(part).elements().orElse(-1);
        Refusal.unless(0 <= count && count <= Byte.MAX_VALUE, "with a list of unknown length");
        for (int i = 0; i < count; i++) {
          entries.add(Optional.empty());
        }
      }
    }
    lowering.countEntries(parts.size() + entries.size());
    return entries;
  }

  Optional<List<Long>> knownNumbers(int position) {
    List<Optional<Long>> entries = entries(position);
    return entries.stream().allMatch(Optional::isPresent)
        ? Optional.of(entries.stream().map(Optional::orElseThrow).toList())
        : Optional.empty();
  }

  List<Long> numbers(int position, String what) {
    return knownNumbers(position).orElseThrow(() -> computed(what));
  }

  private static Refusal computed(String what) {
    return new Refusal("with a computed " + what);
  }

  void ignore(String... attributes) {
    readAttributes.addAll(List.of(attributes));
  }

  /**
   * For an attribute that Paddle 2 lacks: it must be absent, or have the value that says nothing.
   */
  void requireUnset(String attribute, double neutral) {
    if (node.attributes().containsKey(attribute) && real(attribute) != neutral) {
      throw new Refusal("with " + attribute + " set");
    }
  }

  double real(String attribute) {
    return numberIn(attribute(attribute), attribute).doubleValue();
  }

  long whole(String attribute) {
    return numberIn(attribute(attribute), attribute).longValue();
  }

  boolean flag(String attribute) {
    return real(attribute) != 0;
  }

  String text(String attribute) {
    if (attribute(attribute) instanceof String text) {
      return text;
    }
    throw new Refusal("whose " + attribute + " is no text");
  }

  List<Number> list(String attribute) {
    Object value = attribute(attribute);
    return (value instanceof List<?> items ? items : List.of(value))
        .stream().map(item -> numberIn(item, attribute)).toList();
  }

  List<Long> wholes(String attribute) {
    return list(attribute).stream().map(Number::longValue).toList();
  }

  private Object attribute(String name) {
    readAttributes.add(name);
    Object value = node.attributes().get(name);
    if (value == null) {
      throw new Refusal("without the attribute " + name);
    }
    return value;
  }

  private static Number numberIn(Object value, String attribute) {
    if (value instanceof Boolean flag) {
      return flag ? 1L : 0L;
    }
    if (value instanceof Number number) {
      return number;
    }
    throw new Refusal("whose " + attribute + " is no number");
  }

  String cast(String name, DataType to) {
    TensorType from = type(name);
    return from.dataType() == to ? name : casting(name, to).temporary(to, from.shape());
  }

  Call casting(String name, DataType to) {
    return op("cast").input(X, name).with("in_dtype", type(name).dataType()).with("out_dtype", to);
  }

  /** A tensor without axes. */
  String scalar(Number value, DataType type) {
    return filling(value, type).with("shape", Value.longs(List.of())).temporary(type, List.of());
  }

  /** It still lacks its shape. The text keeps the digits that a float would lose. */
  Call filling(Number value, DataType type) {
    double real = value.doubleValue();
    String digits =
        !Tensor.isReal(type)
            ? Long.toString(value.longValue())
            : Double.isFinite(real)
                ? Decimals.of(real)
                : Double.isNaN(real) ? "nan" : real > 0 ? "inf" : "-inf";
    return op("fill_constant")
        .with("dtype", type)
        .with("value", Value.of(value.floatValue()))
        .with("str_value", Value.of(digits))
        .with("force_cpu", Value.of(false));
  }

  Call scaling(String name, double factor, double bias) {
    return op("scale")
        .input(X, name)
        .with("scale", Value.of((float) factor))
        .with("bias", Value.of((float) bias))
        .with("bias_after_scale", Value.of(true));
  }

  Call pairwise(String type, String x, String y) {
    return op(type).input(X, x).input(Y, y).with("axis", Value.of(-1));
  }

  /** The shape of a tensor, as 32-bit numbers. */
  String shapeOf(String name) {
    return op("shape")
        .input("Input", name)
        .temporary(DataType.INT32, List.of((long) type(name).rank()));
  }

  /** Ends a rule whose result is a value that it already has. */
  void gives(String name) {
    op("assign").input(X, name).out(OUT);
  }
}
