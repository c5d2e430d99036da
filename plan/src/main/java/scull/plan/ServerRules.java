package scull.plan;

import static scull.plan.Verdict.Difference.approximate;
import static scull.plan.Verdict.Difference.unsupported;

import java.util.Optional;
import java.util.OptionalDouble;
import scull.ir.Op;
import scull.ir.op.Optimizer;
import scull.ir.op.Optimizer.AdamConstant;
import scull.ir.spelling.Decimals;
import scull.plan.facts.Deviation;
import scull.plan.facts.RuleKind;
import scull.plan.model.BatchUse;
import scull.plan.model.Rate;
import scull.plan.spec.Entry;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.plan.spec.TableSpec;

/** Maps a table's optimizer to the nearest rule of the servers, and records what differs. */
final class ServerRules {
  private static final double DEFAULT_RATE = 0.001;

  private final String name;
  private final JobSpec job;
  private final TableSpec spec;
  private final Findings findings;
  private final boolean bounded;

  ServerRules(String name, JobSpec job, boolean bounded, Findings findings) {
    this.name = name;
    this.job = job;
    this.spec = job.table(name);
    this.bounded = bounded;
    this.findings = findings;
  }

  static Optional<RuleKind> nearest(Optimizer optimizer) {
    if (optimizer.isSgd()) {
      return Optional.of(RuleKind.SGD);
    }
    return optimizer.isAdam()
        ? Optional.of(RuleKind.ADAM)
        : optimizer.isAdagrad() ? Optional.of(RuleKind.ADAGRAD) : Optional.empty();
  }

  /** The table's rule, from the first program that trains it. */
  ServerRule choose(TableUse use) {
    Optimizer optimizer = use.optimizer().orElseThrow();
    OptionalDouble constant = spec.learningRate().isPresent() ? spec.learningRate() : rateOf(use);
    return switch (spec.rule().or(() -> nearest(optimizer)).orElse(RuleKind.SGD)) {
      case SGD ->
          new ServerRule.Sgd(
              spec.learningRate()
                  .orElse(
                      use.isScheduled() || constant.orElse(0) == 0 ? 1 : constant.getAsDouble()));
      case ADAGRAD -> new ServerRule.Adagrad(constant.orElse(DEFAULT_RATE));
      case ADAM ->
          new ServerRule.Adam(
              constant.orElse(DEFAULT_RATE),
              constant(use, AdamConstant.BETA1),
              constant(use, AdamConstant.BETA2),
              constant(use, AdamConstant.EPSILON));
    };
  }

  /** How one program feeds that rule. */
  Push push(TableUse use, ServerRule rule, Optional<Entry.ShowClick> counts) {
    judgeRule(use, rule);
    use.gradient()
        .decay()
        .ifPresent(
            op ->
                findings.add(
                    name,
                    approximate(
                        Deviation.of(Deviation.Kind.WEIGHT_DECAY),
                        op == use.gradient().optimizer().orElseThrow()
                            ? "the servers do not apply its optimizer's weight decay"
                            : "weight decay reaches only the rows of each batch",
                        use.at(op),
                        toTrainers(use))));
    if (spec.learningRate().isPresent()
        && (use.isScheduled() || !rateOf(use).equals(spec.learningRate()))) {
      findings.add(
          name,
          approximate(
              Deviation.of(Deviation.Kind.FIXED_RATE, rule.rate()),
              "job.yaml fixes its rate at " + Decimals.of(rule.rate()),
              job.location("tables", name, "learning_rate"),
              "remove \"learning_rate\""));
    }
    if (rule instanceof ServerRule.Sgd) {
      boolean asWritten =
          spec.learningRate().isPresent()
              || (!use.isScheduled() && rateOf(use).equals(OptionalDouble.of(rule.rate())));
      boolean appliesRate = !asWritten && use.optimizer().flatMap(Optimizer::rate).isPresent();
      return new Push(appliesRate ? 1 / rule.rate() : 1, appliesRate, false, counts);
    }
    if (spec.learningRate().isEmpty()) {
      judgeFixedRate(use, rule);
    }
    if (rule instanceof ServerRule.Adam) {
      return new Push(1, false, false, counts);
    }
    // Scaling by 1 / sqrt(a) turns the servers' sqrt(1 + sum) into the user's sqrt(a + sum). Their
    // sum lacks the current gradient, so it cannot start at 0. Then a single sample's gradient,
    // which is seldom above 1, stands in: the first steps stay within the rate, like the user's.
    double start = accumulatorStart(use);
    return start > 0
        ? new Push(1 / Math.sqrt(start), false, false, counts)
        : new Push(1, false, !BatchUse.of(use.model()).sums(), counts);
  }

  private void judgeRule(TableUse use, ServerRule rule) {
    Optimizer optimizer = use.optimizer().orElseThrow();
    String type = optimizer.op().type();
    RuleKind chosen = rule.kind();
    String label = chosen.label();
    String perTrainer =
        job.mode() == Mode.SYNC && job.trainers() > 1 ? ", once for each trainer" : "";
    if (!nearest(optimizer).equals(Optional.of(chosen))) {
      findings.add(
          name,
          spec.rule().isPresent()
              ? approximate(
                  Deviation.otherRule(label, type),
                  "job.yaml has the servers apply " + label + " in place of " + type,
                  use.atOptimizer(),
                  "remove \"rule\"")
              : unsupported(
                  nearest(optimizer).isEmpty()
                      ? "the servers have no rule for " + type
                      : "one program trains it with " + label + " and another with " + type,
                  use.atOptimizer(),
                  "train it with SGD, Adam or Adagrad, or accept one of them with \"rule: sgd\" for the table in job.yaml; or, "
                      + toTrainers(use)));
    } else if (chosen == RuleKind.ADAM) {
      findings.add(
          name,
          approximate(
              Deviation.of(Deviation.Kind.SERVERS_ADAM),
              "the servers' Adam updates only the rows of each batch"
                  + perTrainer
                  + ", and counts steps for each row",
              use.atOptimizer(),
              "SGD is exact on the servers; or, " + toTrainers(use)));
    } else if (chosen == RuleKind.ADAGRAD) {
      findings.add(
          name,
          approximate(
              Deviation.of(Deviation.Kind.SERVERS_ADAGRAD),
              "the servers' Adagrad averages a row's gradients within a batch"
                  + perTrainer
                  + ", and divides by the squares of the earlier steps only",
              use.atOptimizer(),
              "SGD is exact on the servers; or, " + toTrainers(use)));
    }
  }

  private void judgeFixedRate(TableUse use, ServerRule rule) {
    String fix =
        "state a fixed \"learning_rate\" for the table in job.yaml, train it with SGD, or, "
            + toTrainers(use);
    if (use.isScheduled() && rateOf(use).orElse(0) <= 0) {
      findings.add(
          name,
          unsupported(
              "only the servers' SGD can follow a rate schedule, and this one has no starting rate to use instead",
              use.atOptimizer(),
              fix));
    } else if (use.isScheduled() || !rateOf(use).equals(OptionalDouble.of(rule.rate()))) {
      findings.add(
          name,
          approximate(
              Deviation.of(Deviation.Kind.FIXED_RATE, rule.rate()),
              "the servers keep its rate at "
                  + Decimals.of(rule.rate())
                  + (use.isScheduled()
                      ? ", and ignore the schedule"
                      : ", whatever this program's is"),
              use.atOptimizer(),
              fix));
    }
  }

  private static OptionalDouble rateOf(TableUse use) {
    return use.rate().constant().stream()
        .map(rate -> rate * use.optimizer().orElseThrow().rateRatio())
        .findFirst();
  }

  private double constant(TableUse use, AdamConstant constant) {
    Optimizer optimizer = use.optimizer().orElseThrow();
    double stated =
        (optimizer.isAdam() ? optimizer : new Optimizer(Op.of("adam"))).valueOf(constant);
    Optional<String> variable = optimizer.variableOf(constant);
    if (variable.isEmpty()) {
      return stated;
    }
    OptionalDouble value =
        Rate.of(use.model(), use.gradient().optimizer().orElseThrow(), variable.get()).constant();
    if (value.isEmpty()) {
      findings.add(
          name,
          approximate(
              Deviation.of(Deviation.Kind.FIXED_CONSTANT, stated),
              "the servers use "
                  + Decimals.of(stated)
                  + " in place of the variable \""
                  + variable.get()
                  + "\"",
              use.atOptimizer(),
              toTrainers(use)));
    }
    return value.orElse(stated);
  }

  private static double accumulatorStart(TableUse use) {
    return use.optimizer()
        .filter(Optimizer::isAdagrad)
        .flatMap(Optimizer::accumulator)
        .map(moment -> Rate.initialValue(use.model(), moment).orElse(0))
        .orElse(0.0);
  }

  private String toTrainers(TableUse use) {
    String placement = "\"placement: trainer\"";
    return bounded
        ? "if the table fits on a trainer, set " + placement + " for it in job.yaml"
        : RemoteTablePlanner.markBounded(use.embedding()) + ", with " + placement;
  }
}
