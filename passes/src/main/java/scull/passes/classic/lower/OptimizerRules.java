package scull.passes.classic.lower;

import static scull.ir.op.Optimizer.RATE;
import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;
import static scull.passes.classic.lower.Site.without;

import java.util.List;
import scull.ir.Op;
import scull.ir.Value;
import scull.ir.op.BasicOps;
import scull.ir.op.Optimizer;

/** Spells out, as ops of their own, what newer optimizers do inside one kernel. */
final class OptimizerRules {

  private OptimizerRules() {}

  static List<Op> lower(Optimizer optimizer, Site site) {
    Op op = optimizer.op();
    List<Op> ops =
        switch (op.type()) {
          case "adam", "adamw" ->
              optimizer.isNewerAdam(site.program())
                  ? new MomentRules(optimizer, site).adam()
                  : List.of(op);
          case "lamb" ->
              optimizer.isNewerLamb() ? new MomentRules(optimizer, site).lamb() : List.of(op);
          case "momentum" -> momentum(optimizer, site);
          case "adadelta" -> optimizer.rate().isPresent() ? adadelta(optimizer, site) : List.of(op);
          default -> List.of(op);
        };
    return ops.stream().map(each -> each.withRole(op.role())).toList();
  }

  private static List<Op> momentum(Optimizer momentum, Site site) {
    Op op = without(momentum.op(), "regularization_method", "regularization_coeff");
    if (!momentum.op().text("regularization_method").equals("l2_decay")) {
      return List.of(op);
    }
    String decay = site.temporary(site.tensor(momentum.parameter()));
    String total = site.temporary(site.tensor(momentum.parameter()));
    return List.of(
        scale(momentum.parameter(), momentum.op().number("regularization_coeff", 0), decay),
        BasicOps.sum(List.of(decay, momentum.gradient()), total),
        new Optimizer(op).withGradient(total));
  }

  /** The old kernel has no rate. Run on zeros, it gives the bare step. */
  private static List<Op> adadelta(Optimizer adadelta, Site site) {
    String parameter = adadelta.parameter();
    String step = site.temporary(site.tensor(parameter));
    String scaled = site.temporary(site.tensor(parameter));
    // In place, the old kernel would work its step out from the new average.
    String average = site.temporary(site.tensor(parameter));
    return List.of(
        Op.of("fill_zeros_like").withInput(X, parameter).withOutput(OUT, step),
        without(adadelta.op(), RATE)
            .withInput("Param", step)
            .withOutput("ParamOut", step)
            .withOutput("AvgSquaredUpdateOut", average),
        Op.of("assign")
            .withInput(X, average)
            .withOutput(OUT, adadelta.op().output("AvgSquaredUpdateOut")),
        binary("elementwise_mul", step, adadelta.rate().orElseThrow(), scaled),
        binary("elementwise_add", parameter, scaled, parameter));
  }

  static Op scale(String x, double factor, String result) {
    return Op.of("scale")
        .withInput(X, x)
        .withOutput(OUT, result)
        .with("scale", Value.of((float) factor));
  }

  static Op binary(String type, String x, String y, String result) {
    return Op.of(type).withInput(X, x).withInput(Y, y).withOutput(OUT, result);
  }
}
