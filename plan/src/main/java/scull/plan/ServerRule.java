package scull.plan;

/** How servers apply a gradient to a row. */
public sealed interface ServerRule {
  double rate();

  record Sgd(double rate) implements ServerRule {}

  record Adam(double rate, double beta1, double beta2, double epsilon) implements ServerRule {}

  /** Subtracts {@code rate * g / sqrt(1 + sum of earlier g²)}, for each column. */
  record Adagrad(double rate) implements ServerRule {}
}
