package scull.ir.op;

import java.util.Optional;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;

/** A view of an op that updates one parameter from its gradient. */
public record Optimizer(Op op) {
  public static final String RATE = "LearningRate";

  private static final String PARAMETER = "Param";
  private static final String GRADIENT = "Grad";
  private static final long PADDLE_2 = 2_000_000;

  /** The op as an optimizer, if it has an optimizer's slots. Its type may be any. */
  public static Optional<Optimizer> of(Op op) {
    return op.input(PARAMETER).size() == 1 && op.input(GRADIENT).size() == 1
        ? Optional.of(new Optimizer(op))
        : Optional.empty();
  }

  /** Whether the op belongs to the update, even in a program that leaves roles out. */
  public static boolean isUpdate(Op op) {
    return op.role().isUpdate() || of(op).isPresent();
  }

  /** Whether it belongs to the update, and does more than work out a rate. */
  public static boolean changesWeights(Op op) {
    return isUpdate(op) && op.role() != OpRole.LEARNING_RATE;
  }

  public String parameter() {
    return op.input(PARAMETER).get(0);
  }

  public String gradient() {
    return op.input(GRADIENT).get(0);
  }

  public Optional<String> rate() {
    return op.firstInput(RATE);
  }

  public Op withGradient(String gradient) {
    return op.withInput(GRADIENT, gradient);
  }

  public boolean isSgd() {
    return op.type().equals("sgd");
  }

  public boolean isAdagrad() {
    return op.type().equals("adagrad");
  }

  /** Adam or AdamW, of any variant. */
  public boolean hasAdamKernel() {
    return op.type().equals("adam") || op.type().equals("adamw");
  }

  /** Adam or AdamW, with nothing that changes the formula or skips a step. */
  public boolean isAdam() {
    return hasAdamKernel() && !op.flag("amsgrad") && op.firstInput("SkipUpdate").isEmpty();
  }

  /**
   * Adam as of Paddle 2, which scales epsilon by the bias correction. A build from source writes no
   * version into its programs, so a newer attribute tells too.
   */
  public boolean isNewerAdam(Program program) {
    return hasAdamKernel()
        && (program.version().orElse(0) >= PADDLE_2
            || op.type().equals("adamw")
            || op.attribute("multi_precision").isPresent());
  }

  /** Lamb as of Paddle 2, which corrects its bias, and so advances its powers of beta. */
  public boolean isNewerLamb() {
    return op.type().equals("lamb") && op.firstOutput("Beta1PowOut").isPresent();
  }

  /** Whether it is told to move only the rows that its gradient lists, even those that are zero. */
  public boolean isLazy() {
    return op.flag("lazy_mode");
  }

  /** Whether the op itself shrinks the weights, as AdamW does. */
  public boolean decays() {
    return op.flag("with_decay") && op.number("coeff", 0) != 0;
  }

  /** Adagrad's sum of squared gradients. */
  public Optional<String> accumulator() {
    return op.firstInput("Moment");
  }

  /** One of Adam's constants, which is either an attribute or an input. */
  public enum AdamConstant {
    BETA1("beta1", "Beta1Tensor", 0.9),
    BETA2("beta2", "Beta2Tensor", 0.999),
    EPSILON("epsilon", "EpsilonTensor", 1e-8);

    private final String attribute;
    private final String slot;
    private final double fallback;

    AdamConstant(String attribute, String slot, double fallback) {
      this.attribute = attribute;
      this.slot = slot;
      this.fallback = fallback;
    }
  }

  public Optional<String> variableOf(AdamConstant constant) {
    return op.firstInput(constant.slot);
  }

  public double valueOf(AdamConstant constant) {
    return op.number(constant.attribute, constant.fallback);
  }

  /** AdamW multiplies its rate by this. */
  public double rateRatio() {
    return op.number("lr_ratio", 1);
  }
}
