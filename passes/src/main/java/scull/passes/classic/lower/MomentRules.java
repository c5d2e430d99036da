package scull.passes.classic.lower;

import static scull.ir.op.Optimizer.AdamConstant.BETA1;
import static scull.ir.op.Optimizer.AdamConstant.BETA2;
import static scull.ir.op.Optimizer.AdamConstant.EPSILON;
import static scull.ir.op.Optimizer.RATE;
import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.passes.classic.lower.OptimizerRules.binary;
import static scull.passes.classic.lower.OptimizerRules.scale;
import static scull.passes.classic.lower.Site.require;
import static scull.passes.classic.lower.Site.retyped;
import static scull.passes.classic.lower.Site.without;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.op.BasicOps;
import scull.ir.op.Optimizer;

/**
 * Computes one Adam, AdamW or Lamb op of Paddle 2 with the kernels of 1.8.5, on the same state.
 *
 * <p>The versions agree on the moments m and v, but with c = 1 - beta2^t, Adam divides by
 *
 * <pre>
 * sqrt(v / c) + epsilon           in Paddle 2
 * (sqrt(v) + epsilon) / sqrt(c)   in 1.8.5
 * </pre>
 *
 * So the old kernel runs twice. At rate 0 it updates the moments. Then it moves the weights, given
 * zeros as the gradient, 1 as beta1 and 1 / c as beta2. Elementary ops could not do that for only
 * the rows of a sparse gradient, and a lazy step would cost as much as the whole table.
 */
final class MomentRules {
  private static final String MUL = "elementwise_mul";
  private static final String DIV = "elementwise_div";
  private static final String MOMENT1 = "Moment1";
  private static final String MOMENT2 = "Moment2";
  private static final String POWER1 = "Beta1Pow";
  private static final String POWER2 = "Beta2Pow";
  private static final String LAZY = "lazy_mode";

  /** The kernel's epsilon where the user's is a variable. The moments are scaled to match. */
  private static final double STAND_IN_EPSILON = 1e-8;

  /** Below this, that scale would overflow. */
  private static final double LEAST_EPSILON = 1e-18;

  private final Optimizer optimizer;
  private final Site site;
  private final List<Op> ops = new ArrayList<>();
  private final String zero;
  private final String one;

  MomentRules(Optimizer optimizer, Site site) {
    this.optimizer = optimizer;
    this.site = site;
    this.zero = constant(0);
    this.one = constant(1);
  }

  List<Op> adam() {
    if (optimizer.decays()) {
      decay();
    }
    String gradient = optimizer.gradient();
    if (!site.isSparse(gradient)) {
      ops.add(moments(gradient));
      String zeros = scaled(gradient, 0);
      moveCorrected(zeros, zeros);
      advancePowers();
      return ops;
    }
    // Given a sparse gradient, Paddle corrects the bias as for the next step.
    advancePowers();
    String scratch = site.temporaryLike(optimizer.parameter());
    // A sum gives a slice without rows the empty tensor that other ops need.
    String rows = site.temporaryLike(gradient);
    ops.add(BasicOps.sum(List.of(gradient), rows));
    if (optimizer.isLazy()) {
      ops.add(moments(rows));
    } else {
      ops.add(
          Op.of("fill_zeros_like").withInput(X, optimizer.parameter()).withOutput(OUT, scratch));
      ops.add(BasicOps.sum(List.of(scratch, rows), scratch));
      updateAllRows(scratch);
    }
    // The old op scales sparse rows only in place.
    ops.add(scale(rows, 0, rows));
    if (!optimizer.isLazy()) {
      // Paddle 2 keeps the old formula for absent rows. The listed ones take that step back.
      move(rows, scaled(input(RATE), -1), one, input(POWER2), scratch);
    }
    moveCorrected(rows, scratch);
    return ops;
  }

  /**
   * The old Lamb has no bias correction, so it is handed corrected moments, to leave as they are.
   */
  List<Op> lamb() {
    double decay = optimizer.op().number("weight_decay", 0);
    boolean adapts = decay > 0 || optimizer.op().flag("always_adapt");
    require(adapts || decay == 0, "it needs a weight decay of 0 or more");
    ops.add(moments(optimizer.gradient()));
    String first = apply(DIV, input(MOMENT1), complement(input(POWER1)));
    String second = apply(DIV, input(MOMENT2), complement(input(POWER2)));
    Op step =
        kernel(optimizer.gradient(), input(RATE), first, second)
            .withInput(POWER1, zero)
            .withInput(POWER2, zero)
            .with("beta2", Value.of(1f));
    ops.add(adapts ? retyped(step, "lamb").with("weight_decay", Value.of((float) decay)) : step);
    advancePowers();
    return ops;
  }

  /** A factor of 1 - rate * coeff would round away much of a small decay. */
  private void decay() {
    String parameter = optimizer.parameter();
    String part = scaled(input(RATE), optimizer.op().number("coeff", 0) * optimizer.rateRatio());
    ops.add(binary("elementwise_sub", parameter, apply(MUL, parameter, part), parameter));
  }

  /**
   * Updates only the moments. It keeps the op's other settings, for {@link Conformance} to judge.
   */
  private Op moments(String gradient) {
    Op adam =
        without(
            retyped(optimizer.withGradient(gradient), "adam"),
            "EpsilonTensor",
            "coeff",
            "lr_ratio",
            "with_decay",
            "weight_decay",
            "always_adapt");
    return adam.withInput(RATE, zero)
        .withOutput(POWER1 + "Out", site.temporaryLike(one))
        .withOutput(POWER2 + "Out", site.temporaryLike(one))
        .with("epsilon", Value.of(1f));
  }

  /** A step of the old formula. It overwrites the dense gradient. */
  private void updateAllRows(String gradient) {
    if (optimizer.variableOf(EPSILON).isEmpty()) {
      ops.add(moments(gradient).withInput(RATE, input(RATE)).with("epsilon", epsilon()));
    } else {
      ops.add(moments(gradient));
      ops.add(scale(gradient, 0, gradient));
      move(gradient, input(RATE), one, input(POWER2), gradient);
    }
  }

  private void moveCorrected(String zeros, String scratch) {
    move(zeros, input(RATE), apply(DIV, one, complement(input(POWER2))), zero, scratch);
  }

  /**
   * Moves the rows that {@code zeros} lists, and leaves their moments alone.
   *
   * @param stretch multiplies v, into {@code scratch}
   * @param power2 the power of beta2 by which the old kernel corrects its rate
   */
  private void move(String zeros, String rate, String stretch, String power2, String scratch) {
    Optional<String> ratio =
        optimizer
            .variableOf(EPSILON)
            .map(epsilon -> cast(epsilon, elements()))
            .map(epsilon -> apply("elementwise_max", epsilon, constant(LEAST_EPSILON)))
            .map(epsilon -> apply(DIV, constant(STAND_IN_EPSILON), epsilon));
    String beta2 = ratio.map(by -> apply(MUL, stretch, apply(MUL, by, by))).orElse(stretch);
    ops.add(
        kernel(
                zeros,
                ratio.map(by -> apply(MUL, rate, by)).orElse(rate),
                input(MOMENT1),
                input(MOMENT2))
            .withInput(POWER1, input(POWER1))
            .withInput(POWER2, power2)
            .withInput("Beta2Tensor", cast(beta2, DataType.FLOAT32))
            .withOutput(MOMENT2 + "Out", scratch)
            .with(LAZY, Value.of(true)));
  }

  /** The old Adam with beta1 at 1, and with no effect on the powers of beta. */
  private Op kernel(String gradient, String rate, String moment1, String moment2) {
    return Op.of("adam")
        .withInput("Param", optimizer.parameter())
        .withInput("Grad", gradient)
        .withInput(RATE, rate)
        .withInput(MOMENT1, moment1)
        .withInput(MOMENT2, moment2)
        .withOutput("ParamOut", optimizer.parameter())
        .withOutput(MOMENT1 + "Out", moment1)
        .withOutput(MOMENT2 + "Out", moment2)
        .withOutput(POWER1 + "Out", site.temporaryLike(one))
        .withOutput(POWER2 + "Out", site.temporaryLike(one))
        .with("beta1", Value.of(1f))
        .with("epsilon", epsilon());
  }

  private Value epsilon() {
    return Value.of(
        (float)
            (optimizer.variableOf(EPSILON).isPresent()
                ? STAND_IN_EPSILON
                : optimizer.valueOf(EPSILON)));
  }

  private void advancePowers() {
    advance(input(POWER1), BETA1);
    advance(input(POWER2), BETA2);
  }

  private void advance(String power, Optimizer.AdamConstant beta) {
    ops.add(
        optimizer
            .variableOf(beta)
            .map(factor -> binary(MUL, power, cast(factor, elements()), power))
            .orElseGet(() -> scale(power, optimizer.valueOf(beta), power)));
  }

  private String complement(String x) {
    return apply("elementwise_sub", one, x);
  }

  private String scaled(String x, double factor) {
    String result = site.temporaryLike(x);
    ops.add(scale(x, factor, result));
    return result;
  }

  private String apply(String type, String x, String y) {
    String result = site.temporaryLike(x);
    ops.add(binary(type, x, y, result));
    return result;
  }

  private String cast(String scalar, DataType to) {
    DataType from = site.tensor(scalar).dataType();
    if (from == to) {
      return scalar;
    }
    String result = site.temporary(TensorType.of(to, 1));
    ops.add(BasicOps.cast(scalar, from, to, result));
    return result;
  }

  private String constant(double value) {
    String result = site.temporary(TensorType.of(elements(), 1));
    ops.add(
        Op.of("fill_constant")
            .withOutput(OUT, result)
            .with("shape", Value.longs(List.of(1L)))
            .with("dtype", Value.of(elements().code()))
            .with("value", Value.of((float) value)));
    return result;
  }

  private DataType elements() {
    return site.tensor(optimizer.parameter()).dataType();
  }

  private String input(String slot) {
    return optimizer
        .op()
        .firstInput(slot)
        .orElseThrow(() -> new Site.Refusal("it lacks its input " + slot));
  }
}
