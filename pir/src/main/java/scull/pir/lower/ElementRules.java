package scull.pir.lower;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;

import scull.ir.DataType;
import scull.ir.TensorType;

/** Activations, and the other functions of one element. */
final class ElementRules {
  private ElementRules() {}

  static void addTo(Rules rules) {
    rules.addEach(
        """
        abs acos acosh asin asinh atan atanh bitwise_not ceil cos cosh erf erfinv exp expm1
        floor log log10 log1p log2 logsigmoid reciprocal relu relu6 rsqrt sigmoid sign silu sin
        sinh softsign sqrt square swish tan tanh tanh_shrink trunc""",
        (site, type) -> of(site, type).out(OUT));
    rules.addEach(
        "logical_not isfinite>isfinite_v2 isinf>isinf_v2 isnan>isnan_v2",
        (site, type) -> site.op(type).in(X).out(OUT));
    rules.addEach("celu elu", (site, type) -> of(site, type).floats("alpha").out(OUT));
    rules.add("gelu", site -> of(site, "gelu").flags("approximate").out(OUT));
    rules.add("hardshrink", site -> of(site, "hard_shrink").floats("threshold").out(OUT));
    rules.add("hardsigmoid", site -> of(site, "hard_sigmoid").floats("slope", "offset").out(OUT));
    rules.add("hardswish", site -> of(site, "hard_swish").out(OUT));
    rules.add("hardtanh", site -> of(site, "brelu").floats("t_min", "t_max").out(OUT));
    rules.add("leaky_relu", site -> of(site, "leaky_relu").floats("alpha=negative_slope").out(OUT));
    rules.add("logit", site -> of(site, "logit").floats("eps").out(OUT));
    rules.add("mish", site -> of(site, "mish").floats("threshold=lambda").out(OUT));
    rules.add("pow", site -> of(site, "pow").floats("factor=y").out(OUT));
    rules.add(
        "rrelu",
        site -> of(site, "rrelu").floats("lower", "upper").flags("is_test").out(OUT, "Noise"));
    rules.add("selu", site -> of(site, "selu").floats("scale", "alpha").out(OUT));
    rules.add("softplus", site -> of(site, "softplus").floats("beta", "threshold").out(OUT));
    rules.add("softshrink", site -> of(site, "softshrink").floats("lambda=threshold").out(OUT));
    rules.add("stanh", site -> of(site, "stanh").floats("scale_a", "scale_b").out(OUT));
    rules.add("round", ElementRules::round);
    rules.add(
        "thresholded_relu",
        site -> {
          site.requireUnset("value", 0);
          of(site, "thresholded_relu").floats("threshold").out(OUT);
        });
    rules.add(
        "cast",
        site -> {
          site.ignore("dtype");
          site.casting(site.in(0), site.resultType().dataType()).out(OUT);
        });
    rules.add("increment", site -> site.scaling(site.in(0), 1, site.real("value")).out(OUT));
    rules.addEach("assign share_data", (site, unused) -> site.gives(site.in(0)));
    rules.add(
        "assign_out",
        site -> {
          site.operand(1);
          site.gives(site.in(0));
        });
    rules.add(
        "print",
        site ->
            site.op("print")
                .in("In")
                .ints("first_n", "summarize")
                .texts("message", "print_phase")
                .flags("print_tensor_name", "print_tensor_type", "print_tensor_shape")
                .flags("print_tensor_layout", "print_tensor_lod", "is_forward")
                .out(OUT));
  }

  /** The old op rounds a half away from zero, and the new one to the even number. */
  private static void round(Site site) {
    site.requireUnset("decimals", 0);
    if (!site.hasNewerTies()) {
      of(site, "round").out(OUT);
      return;
    }
    TensorType type = site.resultType();
    String x = site.promoted(0);
    String nearest = of(site, "round").temporary(type);
    String change = site.pairwise("elementwise_sub", nearest, x).temporary(type);
    String isHalf =
        site.pairwise(
                "equal",
                site.op("abs").input(X, change).temporary(type),
                site.scalar(0.5, type.dataType()))
            .temporary(DataType.BOOL, type.shape());
    String pairs =
        site.op("round").input(X, site.scaling(x, 0.5, 0).temporary(type)).temporary(type);
    ArithmeticRules.choose(site, isHalf, site.scaling(pairs, 2, 0).temporary(type), nearest);
  }

  private static Call of(Site site, String type) {
    return site.op(type).input(X, site.promoted(0));
  }
}
