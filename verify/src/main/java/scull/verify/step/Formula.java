package scull.verify.step;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.plan.facts.Expression;

/**
 * A rate schedule, as a class of {@code paddle.optimizer.lr} with its arguments.
 *
 * @param after what follows a warm-up, unless that is a constant
 * @param expression what a schedule that follows no class has in place of arguments
 */
public record Formula(
    String type,
    Map<String, List<Double>> arguments,
    Optional<Formula> after,
    Optional<Expression> expression) {
  /** The rate at a step; not a number if the class or an argument is unknown. */
  double at(double step) {
    double base = number("learning_rate");
    double warmup = number("warmup_steps");
    return switch (type) {
      case "PiecewiseDecay" -> {
        int passed = (int) numbers("boundaries").stream().filter(each -> step >= each).count();
        yield passed < numbers("values").size() ? numbers("values").get(passed) : Double.NaN;
      }
      case "ExponentialDecay" -> base * Math.pow(number("gamma"), step);
      case "NaturalExpDecay" -> base * Math.exp(-number("gamma") * step);
      case "InverseTimeDecay" -> base / (1 + number("gamma") * step);
      case "NoamDecay" ->
          base
              / Math.sqrt(number("d_model"))
              * Math.min(1 / Math.sqrt(Math.max(1, step)), step / Math.pow(warmup, 1.5));
      case "CosineAnnealingDecay" ->
          number("eta_min")
              + (base - number("eta_min")) * (1 + Math.cos(Math.PI * step / number("T_max"))) / 2;
      case "LinearWarmup" ->
          step < warmup
              ? number("start_lr") + (number("end_lr") - number("start_lr")) * step / warmup
              : after.map(later -> later.at(step - warmup)).orElse(base);
      default -> expression.map(whole -> value(whole, step)).orElse(Double.NaN);
    };
  }

  private static double value(Expression expression, double step) {
    double[] of = expression.operands().stream().mapToDouble(each -> value(each, step)).toArray();
    return switch (expression.operator()) {
      case NUMBER -> expression.number();
      case STEP -> step;
      case ADD -> of[0] + of[1];
      case SUBTRACT -> of[0] - of[1];
      case MULTIPLY -> of[0] * of[1];
      case DIVIDE -> of[0] / of[1];
      case POWER -> Math.pow(of[0], of[1]);
      case MIN -> Math.min(of[0], of[1]);
      case MAX -> Math.max(of[0], of[1]);
      case FLOOR -> Math.floor(of[0]);
      case EXP -> Math.exp(of[0]);
      case LOG -> Math.log(of[0]);
      case COS -> Math.cos(of[0]);
      case WHERE -> of[0] >= of[1] ? of[2] : of[3];
    };
  }

  /** Any number in an expression may be a step at which it changes. */
  private static void addNumbers(Expression expression, List<Double> corners) {
    if (expression.number() >= 1 && expression.number() < 1L << 53) {
      corners.add(Math.ceil(expression.number()));
    }
    expression.operands().forEach(each -> addNumbers(each, corners));
  }

  /** The steps at which the formula changes. */
  List<Double> corners() {
    List<Double> corners = new ArrayList<>(numbers("boundaries"));
    corners.addAll(numbers("warmup_steps"));
    expression.ifPresent(whole -> addNumbers(whole, corners));
    after.ifPresent(
        later -> later.corners().forEach(at -> corners.add(at + number("warmup_steps"))));
    return corners;
  }

  private List<Double> numbers(String name) {
    return arguments.getOrDefault(name, List.of());
  }

  private double number(String name) {
    return numbers(name).isEmpty() ? Double.NaN : numbers(name).get(0);
  }
}
