package scull.job.tables;

import static scull.job.json.Json.object;

import java.util.Map;
import scull.plan.spec.Schedule;

/** A rate schedule's entry in job.json. */
final class ScheduleManifest {
  private ScheduleManifest() {}

  /**
   * As a class of paddle.optimizer.lr with its arguments, so that a local run can use Paddle's own.
   */
  static Map<String, Object> of(Schedule schedule, double base) {
    if (schedule instanceof Schedule.Piecewise piecewise) {
      return object(
          "class",
          "PiecewiseDecay",
          "boundaries",
          piecewise.boundaries(),
          "values",
          piecewise.values());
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
      return object(
          "class",
          "NoamDecay",
          "learning_rate",
          noam.base(),
          "d_model",
          noam.modelWidth(),
          "warmup_steps",
          noam.warmupSteps());
    }
    if (schedule instanceof Schedule.Cosine cosine) {
      return object(
          "class",
          "CosineAnnealingDecay",
          "learning_rate",
          cosine.base().orElse(base),
          "T_max",
          cosine.period(),
          "eta_min",
          cosine.minimum());
    }
    Schedule.Warmup warmup = (Schedule.Warmup) schedule;
    return object(
        "class",
        "LinearWarmup",
        "warmup_steps",
        warmup.steps(),
        "start_lr",
        warmup.start(),
        "end_lr",
        warmup.end(),
        "learning_rate",
        warmup.after().<Object>map(after -> of(after, warmup.end())).orElse(warmup.end()));
  }

  private static Map<String, Object> decay(String type, double rate, double gamma) {
    return object("class", type, "learning_rate", rate, "gamma", gamma);
  }
}
