package scull.pir.lower;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;

import java.util.List;
import scull.ir.Value;

/** The ops that update a parameter, each with its state. */
final class OptimizerRules {
  private static final String EPSILON = "epsilon";

  private OptimizerRules() {}

  static void addTo(Rules rules) {
    rules.add("clip_by_norm", site -> site.op("clip_by_norm").in(X).floats("max_norm").out(OUT));
    rules.add("sgd", site -> update(site, "sgd", "Param* LearningRate Grad").end());
    rules.add(
        "momentum",
        site ->
            update(site, "momentum", "Param* Grad Velocity* LearningRate")
                .floats("mu", "regularization_coeff", "rescale_grad")
                .flags("use_nesterov")
                .texts("regularization_method")
                .end());
    rules.add(
        "adagrad",
        site -> update(site, "adagrad", "Param* Grad Moment* LearningRate").floats(EPSILON).end());
    rules.add(
        "adadelta",
        site ->
            update(site, "adadelta", "Param* Grad AvgSquaredGrad* AvgSquaredUpdate* LearningRate")
                .floats("rho", EPSILON)
                .end());
    rules.add(
        "rmsprop",
        site ->
            update(site, "rmsprop", "Param* MeanSquare* Grad Moment* LearningRate MeanGrad*")
                .floats(EPSILON, "decay", "momentum")
                .flags("centered")
                .end());
    rules.add(
        "adamax",
        site ->
            update(site, "adamax", "Param* Grad LearningRate Moment* InfNorm* Beta1Pow")
                .floats("beta1", "beta2", EPSILON)
                .end());
    rules.add(
        "lamb",
        site ->
            update(site, "lamb", "Param* Grad LearningRate Moment1* Moment2* Beta1Pow* Beta2Pow*")
                .floats("weight_decay", "beta1", "beta2", EPSILON)
                .flags("always_adapt")
                .end());
    rules.add("adam", site -> adam(site, "adam").end());
    rules.add(
        "adamw", site -> adam(site, "adamw").floats("lr_ratio", "coeff").flags("with_decay").end());
  }

  /** Paddle ignores {@code lazy_mode} for a dense gradient, so the old op does not claim it. */
  private static Call adam(Site site, String type) {
    site.requireUnset("amsgrad", 0);
    return update(site, type, "Param* Grad LearningRate Moment1* Moment2* - Beta1Pow* Beta2Pow*")
        .floatFrom("beta1", 10)
        .floatFrom("beta2", 11)
        .floatFrom(EPSILON, 12)
        .with("lazy_mode", Value.of(site.flag("lazy_mode") && site.lowering.isSparse(site.in(1))))
        .longs("min_row_size_to_use_multithread")
        .flags("use_global_beta_pow");
  }

  /**
   * @param slots one for each operand; a star marks those that the op overwrites
   */
  private static Call update(Site site, String type, String slots) {
    // It has an effect only with a master copy, which is an operand that no rule reads.
    site.ignore("multi_precision");
    Call call = site.op(type).with("multi_precision", Value.of(false));
    List<String> words = List.of(slots.split(" "));
    for (int position = 0; position < words.size(); position++) {
      String slot = words.get(position).replace("*", "");
      if (!slot.equals("-")) {
        call.input(slot, site.in(position));
      }
      if (words.get(position).endsWith("*")) {
        Refusal.unless(
            site.tensor(position).storedAs().isPresent(), "on a value that does not last");
        call.output(slot + OUT, List.of(site.in(position)));
      }
    }
    return call;
  }
}
