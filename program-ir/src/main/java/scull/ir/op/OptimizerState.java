package scull.ir.op;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.Value;

/** A view of what an optimizer op remembers of earlier gradients, and of how fast it forgets. */
public record OptimizerState(Op op) {
  public static final String FIRST_MOMENT = "Moment1";
  public static final String SECOND_MOMENT = "Moment2";
  public static final String MEAN_GRADIENT = "MeanGrad";
  public static final String MEAN_SQUARE = "MeanSquare";
  public static final String VELOCITY = "Velocity";
  public static final String FIRST_POWER = "Beta1Pow";
  public static final String SECOND_POWER = "Beta2Pow";

  private static final int PLAIN_ADAM_INPUTS = 7;

  private static final ImmutableSet<String> SPARSE_KERNELS =
      ImmutableSet.of("adagrad", "adam", "ftrl", "momentum", "rmsprop", "sgd");

  /**
   * A running average or a momentum.
   *
   * @param keeps the share of it that one step leaves
   * @param attribute the one that states that share
   * @param squares whether it holds squares, of which the op takes a root
   */
  public record Average(String slot, double keeps, String attribute, boolean squares) {}

  /** A variable that every step multiplies by {@code base}, for Adam's bias correction. */
  public record Power(String variable, double base) {}

  public boolean takesSparseRows() {
    return SPARSE_KERNELS.contains(op.type());
  }

  /**
   * Adam's sparse kernel advances its powers before it reads them, and the dense one afterwards.
   * Given these powers advanced, the dense one does the same to rows that all have a gradient.
   *
   * @return by their slots; empty for any other op
   */
  public ImmutableMap<String, Power> powersAhead() {
    // A beta in a tensor, or a switch that skips the update, would be a further input.
    if (!op.type().equals("adam")
        || op.inputNames().size() != PLAIN_ADAM_INPUTS
        || op.flag("use_global_beta_pow")) {
      return ImmutableMap.of();
    }
    return power(FIRST_POWER, Optimizer.AdamConstant.BETA1)
        .flatMap(
            first ->
                power(SECOND_POWER, Optimizer.AdamConstant.BETA2)
                    .map(second -> ImmutableMap.of(FIRST_POWER, first, SECOND_POWER, second)))
        .orElse(ImmutableMap.of());
  }

  /** Sums, such as Adagrad's, are not among these. */
  public ImmutableList<Average> averages() {
    return switch (op.type()) {
      case "adam", "adamw" ->
          ImmutableList.of(
              average(FIRST_MOMENT, "beta1", 0.9, false),
              average(SECOND_MOMENT, "beta2", 0.999, true));
      case "momentum" -> ImmutableList.of(average(VELOCITY, "mu", 0, false));
      case "rmsprop" ->
          ImmutableList.of(
              average("Moment", "momentum", 0, false),
              average(MEAN_GRADIENT, "decay", 0.9, false),
              average(MEAN_SQUARE, "decay", 0.9, true));
      case "decayed_adagrad" -> ImmutableList.of(average("Moment", "decay", 0.95, true));
      case "adadelta" ->
          ImmutableList.of(
              average("AvgSquaredGrad", "rho", 0.95, true),
              average("AvgSquaredUpdate", "rho", 0.95, true));
      default -> ImmutableList.of();
    };
  }

  /** Whether a step sets a weight or a state from other values, and does not add to it. */
  public boolean overwrites() {
    return op.type().equals("ftrl") || op.type().equals("adamax");
  }

  /** Whether the op adds a multiple of the weights to the gradient, as Momentum can. */
  public boolean regularizes() {
    return op.text("regularization_method").equals("l2_decay")
        && op.number("regularization_coeff", 0) != 0;
  }

  public ImmutableList<Power> powers() {
    ImmutableList.Builder<Power> powers = ImmutableList.builder();
    if (!op.flag("use_global_beta_pow") && !op.type().equals("adamax")) {
      power(FIRST_POWER, Optimizer.AdamConstant.BETA1).ifPresent(powers::add);
      power(SECOND_POWER, Optimizer.AdamConstant.BETA2).ifPresent(powers::add);
    }
    return powers.build();
  }

  /** The op as it would be if it kept nothing of an average. */
  public Op forgetting(Average average) {
    return op.with(average.attribute(), Value.of(0f));
  }

  private Optional<Power> power(String slot, Optimizer.AdamConstant base) {
    Optimizer adam = new Optimizer(op);
    return op.firstInput(slot)
        .filter(name -> adam.variableOf(base).isEmpty())
        .map(name -> new Power(name, adam.valueOf(base)));
  }

  private Average average(String slot, String attribute, double fallback, boolean squares) {
    return new Average(slot, op.number(attribute, fallback), attribute, squares);
  }
}
