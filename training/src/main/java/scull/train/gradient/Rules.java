package scull.train.gradient;

import static java.util.Objects.requireNonNull;
import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import scull.ir.Op;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.op.Lookup;
import scull.ir.op.Slots;

/**
 * The rule of each op type: those of kernels.txt, and those that take more than a kernel's slots. A
 * test holds each against Paddle's own gradients, and fails for a type that has no case.
 */
public final class Rules {
  private static final String IS_TEST = "is_test";
  private static final ImmutableList<String> CONSTANTS =
      ImmutableList.of(
          "accuracy",
          "auc",
          "bernoulli",
          "elementwise_floordiv",
          "fill_any_like",
          "fill_constant",
          "fill_constant_batch_size_like",
          "fill_zeros_like",
          "share_data",
          "uniform_random_batch_size_like");
  private static final ImmutableMap<String, Rule> BY_TYPE = all();

  private Rules() {}

  static Optional<Rule> of(Op op) {
    return Optional.ofNullable(BY_TYPE.get(op.type()));
  }

  /** The op types through which a gradient passes. */
  public static Set<String> types() {
    return Maps.filterValues(BY_TYPE, rule -> !rule.inputs().isEmpty()).keySet();
  }

  private static ImmutableMap<String, Rule> all() {
    Map<String, Rule> rules = new LinkedHashMap<>();
    Kernel.ALL.forEach((type, kernel) -> rules.put(type, kernel.rule()));
    CONSTANTS.forEach(type -> rules.put(type, Rule.CONSTANT));
    refine(rules, "lookup_table", Rules::lookup);
    refine(rules, "lookup_table_v2", Rules::lookup);
    refine(rules, "dropout", Rules::dropout);
    refine(rules, "batch_norm", Rules::batchNorm);
    refine(rules, "rnn", Rules::recurrent);
    refine(rules, "gru", Rules::inTraining);
    refine(rules, "lstm", Rules::inTraining);
    refine(rules, "nce", Rules::denseWeights);
    refine(rules, "hierarchical_sigmoid", Rules::denseWeights);
    refine(rules, "norm", Rules::inTraining);
    refine(rules, "sequence_pool", Rules::inTraining);
    rules.put("assign", Rule.of(X, OUT, site -> mirror(site, site.like("assign"))));
    rules.put("flip", Rule.of(X, OUT, site -> mirror(site, site.like("flip"))));
    rules.put("cast", Rule.of(X, OUT, Rules::cast));
    rules.put("scale", Rule.of(X, OUT, Rules::scale));
    rules.put("sign", Rule.of(X, OUT, site -> times(site, 0)));
    rules.put("sum", Rule.of(X, OUT, site -> times(site, 1)));
    rules.put("split", Rule.of(X, OUT, Rules::split));
    rules.put("unbind", Rule.of(X, OUT, Rules::unbind));
    rules.put("print", Rule.of("In", OUT, Rules::print));
    rules.put("einsum", Rule.of("Operands", OUT, Rules::einsum));
    rules.put("cross_entropy2", Rule.of(X, Y, Rules::crossEntropy));
    return ImmutableMap.copyOf(rules);
  }

  private static void refine(Map<String, Rule> rules, String type, BiConsumer<Site, Kernel> how) {
    Kernel kernel = requireNonNull(Kernel.ALL.get(type));
    rules.put(type, kernel.rule().writtenBy(site -> how.accept(site, kernel)));
  }

  /** Only an optimizer and a sum take sparse rows, so a table that is computed gets none. */
  private static void lookup(Site site, Kernel kernel) {
    Lookup lookup = new Lookup(site.op());
    Op gradient = kernel.gradient(site);
    if (lookup.hasSparseGradient() && site.takesSparseRows(lookup.table())) {
      gradient.outputNames().forEach(site::makeSparse);
      site.emit(gradient);
    } else {
      site.emit(new Lookup(gradient).withDenseGradient());
    }
  }

  /** No table is planned for these ops' weights, so nothing would gain from sparse rows. */
  private static void denseWeights(Site site, Kernel kernel) {
    site.emit(kernel.gradient(site).with("is_sparse", Value.of(false)));
  }

  /** Frozen, it draws no mask. */
  private static void dropout(Site site, Kernel kernel) {
    Op op = site.op();
    if (!op.flag(IS_TEST)) {
      site.emit(kernel.gradient(site));
    } else if (op.text("dropout_implementation").equals("upscale_in_train")) {
      times(site, 1);
    } else {
      times(site, 1 - (float) op.number("dropout_prob", 0.5));
    }
  }

  private static void batchNorm(Site site, Kernel kernel) {
    Op op = site.op();
    boolean isFrozen = op.flag(IS_TEST) && !op.flag("trainable_statistics");
    if (!isFrozen) {
      site.requireOutput("ReserveSpace");
    }
    Op gradient = kernel.gradient(site);
    site.emit(
        isFrozen || op.flag("use_global_stats")
            ? gradient
                .withInput("Mean", op.input("Mean"))
                .withInput("Variance", op.input("Variance"))
            : gradient.with(IS_TEST, Value.of(false)));
  }

  /** Frozen, it drops nothing between its layers, and that must stay so. */
  private static void recurrent(Site site, Kernel kernel) {
    if (site.op().flag(IS_TEST)) {
      site.replace(site.op().with("dropout_prob", Value.of(0f)));
    }
    // All uses of a layer share one variable for its masks. That spoils the gradient of stacked
    // layers even with no dropout, so each use gets its own.
    site.replace(site.op().withOutput("DropoutState"));
    inTraining(site, kernel);
  }

  /** For an op whose test mode only skips what the gradient needs. */
  private static void inTraining(Site site, Kernel kernel) {
    if (site.op().flag(IS_TEST)) {
      site.replace(site.op().with(IS_TEST, Value.of(false)));
    }
    site.emit(kernel.gradient(site));
  }

  private static void cast(Site site) {
    mirror(
        site,
        site.plain("cast")
            .with("in_dtype", Value.of(site.type(site.op().output(OUT).get(0)).dataType().code()))
            .with("out_dtype", Value.of(site.type(site.op().input(X).get(0)).dataType().code())));
  }

  private static void scale(Site site) {
    Op scale = scaling(site, site.op().attribute("scale").orElse(Value.of(1f)));
    List<String> factor = site.values("ScaleTensor");
    mirror(site, factor.isEmpty() ? scale : scale.withInput("ScaleTensor", factor));
  }

  private static void times(Site site, float factor) {
    Op scale = scaling(site, Value.of(factor)).withInput(X, site.given(OUT));
    for (String part : site.wanted(X)) {
      if (!part.equals(Var.EMPTY)) {
        site.emit(scale.withOutput(OUT, part));
      }
    }
  }

  private static Op scaling(Site site, Value factor) {
    return site.plain("scale")
        .with("scale", factor)
        .with("bias", Value.of(0f))
        .with("bias_after_scale", Value.of(true));
  }

  private static void split(Site site) {
    Op concat = site.plain("concat").with("axis", axis(site));
    List<String> axis = site.values("AxisTensor");
    mirror(site, axis.isEmpty() ? concat : concat.withInput("AxisTensor", axis));
  }

  private static void unbind(Site site) {
    site.emit(
        site.plain("stack")
            .with("axis", axis(site))
            .withInput(X, site.given(OUT))
            .withOutput(Y, site.wanted(X)));
  }

  private static Value axis(Site site) {
    return Value.of((int) site.op().integer("axis", 0));
  }

  private static void print(Site site) {
    site.emit(
        site.plain("assign").withInput(X, site.given(OUT)).withOutput(OUT, site.wanted("In")));
  }

  private static void einsum(Site site) {
    site.requireOutputForEach("InnerCache", "Operands");
    site.requireOutputForEach("XShape", "Operands");
    site.emit(
        site.like("einsum_grad")
            .withInput("InnerCache", site.values("InnerCache"))
            .withInput("x_shape", site.values("XShape"))
            .withInput(Slots.gradientOf(OUT), site.given(OUT))
            .withOutput(Slots.gradientOf("Operands"), site.wanted("Operands")));
  }

  private static void crossEntropy(Site site) {
    site.requireOutput("XShape");
    site.emit(
        site.like("cross_entropy_grad2")
            .with("ignore_index", Value.of((int) site.op().integer("ignore_index", -100)))
            .withInput("Label", site.values("Label"))
            .withInput("MatchX", site.values("MatchX"))
            .withInput("XShape", site.values("XShape"))
            .withInput(Slots.gradientOf(Y), site.given(Y))
            .withOutput(Slots.gradientOf(X), site.wanted(X)));
  }

  /** Emits an op that maps the gradient of Out to that of X. */
  private static void mirror(Site site, Op op) {
    site.emit(op.withInput(X, site.given(OUT)).withOutput(OUT, site.wanted(X)));
  }
}
