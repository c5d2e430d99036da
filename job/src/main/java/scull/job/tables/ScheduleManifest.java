package scull.job.tables;

import static scull.job.json.Json.object;

import java.util.Map;
import java.util.Optional;
import scull.job.manifest.ScheduleEntry;
import scull.train.Schedule;

/** A rate schedule's entry in job.json. */
final class ScheduleManifest {
  private ScheduleManifest() {}

  /**
   * As a class of paddle.optimizer.lr with its arguments, so that a local run can use Paddle's own.
   */
  static ScheduleEntry of(Schedule schedule, double base) {
    if (schedule instanceof Schedule.Piecewise piecewise) {
      return entry(
          "PiecewiseDecay", "boundaries", piecewise.boundaries(), "values", piecewise.values());
    }
    if (schedule instanceof Schedule.Exponential decay) {
      return decay("ExponentialDecay", decay.base().orElse(base), decay.gamma());
    }
    if (schedule instanceof Schedule.NaturalExp decay) {
      return decay("NaturalExpDecay", decay.base().orElse(base), decay.gamma());
    }
    if (schedule instanceof Schedule.InverseTime decay) {
      return decay("InverseTimeDecay", decay.base().orElse(base), decay.gamma());
    }
    if (schedule instanceof Schedule.Noam noam) {
      return entry(
          "NoamDecay",
          "learning_rate",
          noam.base(),
          "d_model",
          noam.modelWidth(),
          "warmup_steps",
          noam.warmupSteps());
    }
    if (schedule instanceof Schedule.Cosine cosine) {
      return entry(
          "CosineAnnealingDecay",
          "learning_rate",
          cosine.base().orElse(base),
          "T_max",
          cosine.period(),
          "eta_min",
          cosine.minimum());
    }
    if (schedule instanceof Schedule.Formula formula) {
      return ScheduleEntry.ofFormula(formula.text());
    }
    Schedule.Warmup warmup = (Schedule.Warmup) schedule;
    Map<String, Object> arguments =
        object("warmup_steps", warmup.steps(), "start_lr", warmup.start(), "end_lr", warmup.end());
    if (warmup.after().isEmpty()) {
      arguments.put("learning_rate", warmup.end());
    }
    return new ScheduleEntry(
        "LinearWarmup", arguments, warmup.after().map(after -> of(after, warmup.end())));
  }

  private static ScheduleEntry entry(String type, Object... namesAndValues) {
    return new ScheduleEntry(type, object(namesAndValues), Optional.empty());
  }

  private static ScheduleEntry decay(String type, double rate, double gamma) {
    return entry(type, "learning_rate", rate, "gamma", gamma);
  }
}
