package scull.pir.lower;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.spelling.Decimals;
import scull.pir.graph.Constants;
import scull.pir.graph.Node;
import scull.pir.graph.Tensor;

/** Ops that combine tensors element by element, or choose between them. */
final class ArithmeticRules {
  private static final int DEEPEST_SIZE = 6;

  private ArithmeticRules() {}

  static void addTo(Rules rules) {
    rules.addEach(
        """
        add>elementwise_add subtract>elementwise_sub multiply>elementwise_mul divide>elementwise_div
        remainder>elementwise_mod elementwise_pow""",
        (site, type) -> site.pairwise(type, site.promoted(0), site.promoted(1)).out(OUT));
    rules.addEach(
        "equal not_equal greater_equal greater_than less_equal less_than",
        ArithmeticRules::compare);
    rules.addEach(
        """
        bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor
        fmax>elementwise_fmax fmin>elementwise_fmin""",
        (site, type) -> site.op(type).in(X, Y).out(OUT));
    rules.addEach("maximum>elementwise_max minimum>elementwise_min", ArithmeticRules::extreme);
    rules.add("atan2", site -> site.op("atan2").in("X1", "X2").out(OUT));
    rules.add("lerp", site -> site.op("lerp").in(X, Y, "Weight").out(OUT));
    rules.add(
        "isclose",
        site ->
            site.op("isclose")
                .in("Input", "Other")
                .with("rtol", Value.of(Decimals.of(site.number(2, "rtol").doubleValue())))
                .with("atol", Value.of(Decimals.of(site.number(3, "atol").doubleValue())))
                .flags("equal_nan")
                .out(OUT));
    rules.add("add_n", site -> site.op("sum").in(X).out(OUT));
    rules.add("floor_divide", ArithmeticRules::floorDivide);
    rules.add("scale", ArithmeticRules::scale);
    rules.add("clip", ArithmeticRules::clip);
    rules.add("where", site -> choose(site, site.in(0), site.promoted(1), site.promoted(2)));
    rules.add("masked_fill", site -> choose(site, site.in(1), site.promoted(2), site.in(0)));
  }

  /** The old op gives a tie's gradient to its second operand. Both orders give each a half. */
  private static void extreme(Site site, String type) {
    String x = site.promoted(0);
    String y = site.promoted(1);
    if (!site.sharesGradientOfTies()) {
      site.pairwise(type, x, y).out(OUT);
      return;
    }
    TensorType result = site.resultType();
    List<String> halves =
        Stream.of(site.pairwise(type, x, y), site.pairwise(type, y, x))
            .map(call -> site.scaling(call.temporary(result), 0.5, 0).temporary(result))
            .toList();
    site.pairwise("elementwise_add", halves.get(0), halves.get(1)).out(OUT);
  }

  private static void compare(Site site, String type) {
    Refusal.unless(site.type(0).dataType() == site.type(1).dataType(), "on two types of number");
    site.pairwise(type, site.in(0), site.in(1)).out(OUT);
  }

  /** Paddle 2 rounds towards zero. So the remainder goes first, unless nothing can be negative. */
  private static void floorDivide(Site site) {
    String x = site.promoted(0);
    String y = site.promoted(1);
    TensorType type = site.resultType();
    if (!isSize(site.tensor(0), DEEPEST_SIZE) || !isSize(site.tensor(1), DEEPEST_SIZE)) {
      String rest = site.pairwise("elementwise_mod", x, y).temporary(type);
      x = site.pairwise("elementwise_sub", x, rest).temporary(type);
    }
    if (Tensor.isReal(type.dataType())) {
      String quotient = site.pairwise("elementwise_div", x, y).temporary(type);
      site.op("round").input(X, quotient).out(OUT);
    } else {
      site.pairwise("elementwise_floordiv", x, y).out(OUT);
    }
  }

  private static boolean isSize(Tensor tensor, int depth) {
    Node node = tensor.producer();
    return depth > 0
        && switch (node.type()) {
          case "shape", "shape64", "numel" -> true;
          case "slice" -> isSize(node.operand(0), depth);
          case "add", "multiply", "floor_divide" ->
              isSize(node.operand(0), depth) && isSize(node.operand(1), depth);
          case "scale" ->
              node.attributes().get("bias") instanceof Number bias
                  && bias.doubleValue() >= 0
                  && isSize(node.operand(0), depth)
                  && isSize(node.operand(1), depth);
          default ->
              Constants.single(List.of(tensor)).filter(n -> n.doubleValue() >= 0).isPresent();
        };
  }

  private static boolean isSize(List<Tensor> operand, int depth) {
    return operand.size() == 1 && isSize(operand.get(0), depth - 1);
  }

  private static void scale(Site site) {
    String x = site.promoted(0);
    TensorType type = site.resultType();
    double bias = site.real("bias");
    Optional<Number> factor = site.knownNumber(1);
    boolean isExact =
        Tensor.isReal(type.dataType())
            || (fitsFloat(bias) && fitsFloat(factor.orElse(1).doubleValue()));
    if (isExact) {
      Call call = site.op("scale").input(X, x).floats("bias").flags("bias_after_scale");
      if (factor.isEmpty()) {
        call.input("ScaleTensor", site.in(1));
      }
      call.with("scale", Value.of(factor.orElse(1).floatValue())).out(OUT);
      return;
    }
    // The old op has only floats, which lose the last digits of a large id.
    Refusal.unless(site.flag("bias_after_scale"), "with a large bias before its factor");
    String times = site.scalar(site.number(1, "factor"), type.dataType());
    String product = site.pairwise("elementwise_mul", x, times).temporary(type);
    site.pairwise("elementwise_add", product, site.scalar(bias, type.dataType())).out(OUT);
  }

  static boolean fitsFloat(double value) {
    return (float) value == value;
  }

  /** The old op has no whole numbers, and gives no gradient to an element that is on a bound. */
  private static void clip(Site site) {
    TensorType type = site.resultType();
    if (!Tensor.isReal(type.dataType()) || site.sharesGradientOfTies()) {
      String raised =
          site.pairwise("elementwise_max", fixedBound(site, 1), site.promoted(0)).temporary(type);
      site.pairwise("elementwise_min", fixedBound(site, 2), raised).out(OUT);
      return;
    }
    Call call = site.op("clip").input(X, site.promoted(0));
    bound(site, call, 1, "min", "Min");
    bound(site, call, 2, "max", "Max");
    call.out(OUT);
  }

  private static void bound(Site site, Call call, int position, String attribute, String slot) {
    Optional<Number> known = site.knownNumber(position);
    call.with(attribute, Value.of(known.orElse(0).floatValue()));
    if (known.isEmpty()) {
      call.input(slot, site.promoted(position));
    }
  }

  /**
   * A number that takes no gradient. An absent bound is saved as the edge of its type, or beyond.
   */
  private static String fixedBound(Site site, int position) {
    DataType type = site.resultType().dataType();
    Optional<Number> known = site.knownNumber(position);
    if (known.isEmpty()) {
      String given = site.promoted(position);
      String bound = site.lowering.scratch("bound", TensorType.of(type));
      site.op("reduce_max")
          .input(X, given)
          .with("dim", Value.ints(List.of()))
          .with("keep_dim", Value.of(false))
          .with("reduce_all", Value.of(true))
          .output(OUT, List.of(bound))
          .end();
      return bound;
    }
    if (Tensor.isReal(type)) {
      return site.scalar(known.get(), type);
    }
    long edge = type == DataType.INT64 ? 1L << 62 : Integer.MAX_VALUE;
    return site.scalar(Math.max(-edge, Math.min(edge, known.get().longValue())), type);
  }

  /** The old op wants three tensors of one shape. */
  static void choose(Site site, String condition, String chosen, String otherwise) {
    TensorType type = site.resultType();
    List<String> all = List.of(condition, chosen, otherwise);
    if (all.stream().allMatch(name -> site.type(name).shape().equals(type.shape()))) {
      site.op("where").input("Condition", condition).input(X, chosen).input(Y, otherwise).out(OUT);
      return;
    }
    String zeros =
        all.stream()
            .map(
                name ->
                    CreationRules.fillingLike(site, name, 0, type.dataType())
                        .temporary(type.dataType(), site.type(name).shape()))
            .reduce((x, y) -> site.pairwise("elementwise_add", x, y).temporary(type))
            .orElseThrow();
    List<String> spread =
        all.stream()
            .map(
                name ->
                    site.pairwise("elementwise_add", zeros, site.cast(name, type.dataType()))
                        .temporary(type))
            .toList();
    site.op("where")
        .input("Condition", site.cast(spread.get(0), DataType.BOOL))
        .input(X, spread.get(1))
        .input(Y, spread.get(2))
        .out(OUT);
  }
}
