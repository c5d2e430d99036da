package scull.job.manifest;

import static scull.job.json.Json.object;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import java.text.ParseException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.job.json.Fields;
import scull.plan.facts.Expression;
import scull.plan.spec.FormulaParser;

/**
 * A rate schedule as a class of {@code paddle.optimizer.lr}, so that a local run can use Paddle's
 * own.
 *
 * @param arguments by Paddle's names: each a number or a list of numbers, or a formula's text
 * @param inner a schedule that stands in the place of the argument {@code learning_rate}
 */
public record ScheduleEntry(
    String type, Map<String, Object> arguments, Optional<ScheduleEntry> inner) {
  private static final String CLASS = "class";
  private static final String RATE = "learning_rate";

  /** Both the type of a schedule that follows no class, and its one argument. */
  private static final String FORMULA = "formula";

  public static ScheduleEntry ofFormula(String text) {
    return new ScheduleEntry(FORMULA, Map.of(FORMULA, text), Optional.empty());
  }

  /** Empty for a class, and for a formula that is damaged. */
  public Optional<Expression> expression() {
    try {
      return type.equals(FORMULA)
          ? Optional.of(FormulaParser.parse(String.valueOf(arguments.get(FORMULA))))
          : Optional.empty();
    } catch (ParseException damaged) {
      return Optional.empty();
    }
  }

  static ScheduleEntry read(Fields owner, String key) {
    Fields schedule = owner.object(key);
    if (schedule.text(CLASS).equals(FORMULA)) {
      return ofFormula(schedule.text(FORMULA));
    }
    boolean nests = schedule.values().get(RATE) instanceof Map;
    Map<String, Object> arguments = new LinkedHashMap<>();
    schedule
        .values()
        .forEach(
            (name, value) -> {
              if (!name.equals(CLASS) && !(nests && name.equals(RATE))) {
                // Whole numbers stay whole, since Paddle's classes tell them apart.
                List<Double> numbers = schedule.numbers(name);
                arguments.put(name, value instanceof String ? numbers.get(0) : value);
              }
            });
    return new ScheduleEntry(
        schedule.text(CLASS),
        arguments,
        nests ? Optional.of(read(schedule, RATE)) : Optional.empty());
  }

  /** Each argument as a list. */
  public ImmutableMap<String, List<Double>> numbers() {
    return ImmutableMap.copyOf(
        Maps.transformValues(
            Maps.filterKeys(arguments, name -> !type.equals(FORMULA)),
            value ->
                (value instanceof List<?> items ? items : List.of(value))
                    .stream()
                        .map(
                            item ->
                                item instanceof Number number
                                    ? number.doubleValue()
                                    : Double.parseDouble(item.toString()))
                        .toList()));
  }

  Map<String, Object> json() {
    Map<String, Object> schedule = object(CLASS, type);
    schedule.putAll(arguments);
    inner.ifPresent(rate -> schedule.put(RATE, rate.json()));
    return schedule;
  }
}
