package scull.verify.step;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * A rate schedule, as a class of {@code paddle.optimizer.lr} with its arguments.
 *
 * @param after what follows a warm-up, unless that is a constant
 */
public record Formula(String type, Map<String, List<Double>> arguments, Optional<Formula> after) {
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
      default -> Double.NaN;
    };
  }

  /** The steps at which the formula changes. */
  List<Double> corners() {
    List<Double> corners = new ArrayList<>(numbers("boundaries"));
    corners.addAll(numbers("warmup_steps"));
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
