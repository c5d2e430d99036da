package scull.plan;

import scull.plan.facts.RuleKind;

/** How servers apply a gradient to a row. */
public sealed interface ServerRule {
  double rate();

  RuleKind kind();

  record Sgd(double rate) implements ServerRule {
    @Override
    public RuleKind kind() {
      return RuleKind.SGD;
    }
  }

  record Adam(double rate, double beta1, double beta2, double epsilon) implements ServerRule {
    @Override
    public RuleKind kind() {
      return RuleKind.ADAM;
    }
  }

  /** Subtracts {@code rate * g / sqrt(1 + sum of earlier g²)}, for each column. */
  record Adagrad(double rate) implements ServerRule {
    @Override
    public RuleKind kind() {
      return RuleKind.ADAGRAD;
    }
  }
}
