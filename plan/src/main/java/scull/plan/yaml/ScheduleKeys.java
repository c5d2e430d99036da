package scull.plan.yaml;

import com.google.common.collect.Comparators;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.text.ParseException;
import java.util.Comparator;
import java.util.Optional;
import java.util.OptionalDouble;
import scull.ir.diagnostic.DiagnosticType;
import scull.plan.spec.FormulaParser;
import scull.plan.spec.JobSpec;
import scull.train.Schedule;

/**
 * Reads {@code schedule} and {@code schedules}, by the argument names of {@code
 * paddle.optimizer.lr}. A faulty argument reads as 1, so that the others are still checked; the
 * error keeps that schedule from being used.
 */
final class ScheduleKeys {
  private static final DiagnosticType BAD_SCHEDULE =
      DiagnosticType.error("config-schedule", "%s %s", "%3$s");

  /** The last whole number that a double holds exactly. */
  private static final long MOST_STEPS = 1L << 53;

  private static final Schedule ONE = new Schedule.Exponential(OptionalDouble.of(1), 1);

  private enum Type {
    PIECEWISE,
    EXPONENTIAL,
    NATURAL_EXP,
    INVERSE_TIME,
    NOAM,
    COSINE,
    WARMUP,
    FORMULA
  }

  private static final ImmutableMap<String, Type> TYPES =
      ImmutableMap.<String, Type>builder()
          .put("piecewise", Type.PIECEWISE)
          .put("exponential", Type.EXPONENTIAL)
          .put("natural-exp", Type.NATURAL_EXP)
          .put("inverse-time", Type.INVERSE_TIME)
          .put("noam", Type.NOAM)
          .put("cosine", Type.COSINE)
          .put("warmup", Type.WARMUP)
          .put("formula", Type.FORMULA)
          .put("PiecewiseDecay", Type.PIECEWISE)
          .put("ExponentialDecay", Type.EXPONENTIAL)
          .put("NaturalExpDecay", Type.NATURAL_EXP)
          .put("InverseTimeDecay", Type.INVERSE_TIME)
          .put("NoamDecay", Type.NOAM)
          .put("CosineAnnealingDecay", Type.COSINE)
          .put("LinearWarmup", Type.WARMUP)
          .buildOrThrow();

  private ScheduleKeys() {}

  static void read(Mapping keys, JobSpec.Builder job) {
    Optional<Setting> only = keys.get("schedule");
    only.flatMap(ScheduleKeys::schedule).ifPresent(read -> job.schedule(JobSpec.ONLY_RATE, read));
    for (Setting rate : keys.get("schedules").map(Setting::entries).orElse(ImmutableList.of())) {
      only.ifPresent(rate::reportConflictWith);
      schedule(rate).ifPresent(read -> job.schedule(rate.key(), read));
    }
  }

  static Optional<Schedule> schedule(Setting setting) {
    // Aliases can chain schedules deeper than the text nests.
    if (setting.path().size() > YamlSyntax.MOST_LEVELS) {
      setting.report(BAD_SCHEDULE.with("the schedule", "nests too deeply", "use fewer warm-ups"));
      return Optional.empty();
    }
    return setting.mapping(keys -> keys.type(TYPES).map(type -> schedule(type, setting, keys)));
  }

  private static Schedule schedule(Type type, Setting setting, Mapping keys) {
    return switch (type) {
      case PIECEWISE -> piecewise(setting, keys);
      case EXPONENTIAL ->
          new Schedule.Exponential(base(keys), number(keys, "gamma", Interval.FRACTION));
      case NATURAL_EXP ->
          new Schedule.NaturalExp(base(keys), number(keys, "gamma", Interval.POSITIVE));
      case INVERSE_TIME ->
          new Schedule.InverseTime(base(keys), number(keys, "gamma", Interval.NOT_NEGATIVE));
      case NOAM ->
          new Schedule.Noam(
              base(keys).orElse(1), steps(keys, "d_model"), steps(keys, "warmup_steps"));
      case COSINE ->
          new Schedule.Cosine(
              base(keys),
              steps(keys, "T_max"),
              keys.number("eta_min", Interval.NOT_NEGATIVE).orElse(0.0));
      case WARMUP -> warmup(keys);
      case FORMULA -> keys.require("rate").flatMap(ScheduleKeys::formula).orElse(ONE);
    };
  }

  private static Schedule piecewise(Setting setting, Mapping keys) {
    Optional<ImmutableList<Long>> boundaries =
        keys.require("boundaries").flatMap(ScheduleKeys::boundaries);
    Optional<Setting> valuesKey = keys.require("values");
    Optional<ImmutableList<Double>> values =
        valuesKey.flatMap(list -> list.list(value -> value.number(Interval.NOT_NEGATIVE)));
    if (boundaries.isPresent()
        && values.isPresent()
        && values.get().size() != boundaries.get().size() + 1) {
      valuesKey
          .orElseThrow()
          .report(
              BAD_SCHEDULE.with(
                  setting.name(),
                  "needs "
                      + (boundaries.get().size() + 1)
                      + " values, but has "
                      + values.get().size(),
                  "give one value more than there are boundaries"));
      return ONE;
    }
    return boundaries.isPresent() && values.isPresent()
        ? new Schedule.Piecewise(boundaries.get(), values.get())
        : ONE;
  }

  private static Optional<ImmutableList<Long>> boundaries(Setting list) {
    Optional<ImmutableList<Long>> steps = list.list(step -> step.wholeNumber(0, MOST_STEPS));
    if (steps.isPresent()
        && (steps.get().isEmpty()
            || !Comparators.isInStrictOrder(steps.get(), Comparator.naturalOrder()))) {
      list.report(
          BAD_SCHEDULE.with(
              list.name(), "must be one or more rising steps", "write them like [100, 200]"));
      return Optional.empty();
    }
    return steps;
  }

  private static Schedule warmup(Mapping keys) {
    long steps = steps(keys, "warmup_steps");
    double start = number(keys, "start_lr", Interval.NOT_NEGATIVE);
    double end = number(keys, "end_lr", Interval.NOT_NEGATIVE);
    // LinearWarmup's learning_rate is what follows the warm-up: a schedule or a constant.
    Optional<Schedule> after =
        keys.get("after", "learning_rate")
            .flatMap(next -> next.isMapping() ? schedule(next) : constant(next, end));
    return new Schedule.Warmup(steps, start, end, after);
  }

  private static Optional<Schedule> formula(Setting rate) {
    Optional<String> text = rate.text();
    try {
      if (text.isPresent()) {
        FormulaParser.parse(text.get());
      }
      return text.map(Schedule.Formula::new);
    } catch (ParseException e) {
      rate.report(
          BAD_SCHEDULE.with(
              "the formula",
              String.valueOf(e.getMessage()),
              "write it like 0.1 * 0.5 ** floor(step / 1000)"));
      return Optional.empty();
    }
  }

  private static Optional<Schedule> constant(Setting setting, double implied) {
    return setting
        .number(Interval.NOT_NEGATIVE)
        .filter(rate -> rate != implied)
        .map(rate -> new Schedule.Exponential(OptionalDouble.of(rate), 1));
  }

  private static OptionalDouble base(Mapping keys) {
    return keys.number("learning_rate", Interval.NOT_NEGATIVE)
        .map(OptionalDouble::of)
        .orElse(OptionalDouble.empty());
  }

  private static double number(Mapping keys, String key, Interval interval) {
    return keys.require(key).flatMap(setting -> setting.number(interval)).orElse(1.0);
  }

  private static long steps(Mapping keys, String key) {
    return keys.require(key).flatMap(setting -> setting.wholeNumber(1, MOST_STEPS)).orElse(1L);
  }
}
