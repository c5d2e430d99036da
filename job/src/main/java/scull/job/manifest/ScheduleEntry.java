package scull.job.manifest;

import static scull.job.json.Json.object;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.job.json.Fields;

/**
 * A rate schedule as a class of {@code paddle.optimizer.lr}, so that a local run can use Paddle's
 * own.
 *
 * @param arguments by Paddle's names: each a number or a list of numbers
 * @param inner a schedule that stands in the place of the argument {@code learning_rate}
 */
public record ScheduleEntry(
    String type, Map<String, Object> arguments, Optional<ScheduleEntry> inner) {
  private static final String CLASS = "class";
  private static final String RATE = "learning_rate";

  static ScheduleEntry read(Fields owner, String key) {
    Fields schedule = owner.object(key);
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
            arguments,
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
