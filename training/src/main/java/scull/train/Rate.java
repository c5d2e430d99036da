package scull.train;

import com.google.common.collect.Comparators;
import java.util.Comparator;
import java.util.Optional;
import java.util.OptionalDouble;
import scull.ir.diagnostic.UsageException;

/** A learning rate. Parameters that have the same object share one variable. */
final class Rate {
  final double start;
  final Optional<Schedule> schedule;

  Rate(double start, Optional<Schedule> schedule) {
    this.start = requireRate(start);
    this.schedule = schedule;
    schedule.ifPresent(Rate::check);
  }

  private static void check(Schedule schedule) {
    if (schedule instanceof Schedule.Piecewise steps) {
      steps.values().forEach(Rate::requireRate);
      if (steps.boundaries().isEmpty()
          || steps.values().size() != steps.boundaries().size() + 1
          || !Comparators.isInStrictOrder(steps.boundaries(), Comparator.naturalOrder())) {
        throw new UsageException(
            Range.OUTSIDE.with(
                "the boundaries",
                steps.boundaries(),
                "rising steps, and one value more than steps"));
      }
    } else if (schedule instanceof Schedule.Exponential decay) {
      checkDecay(decay.base(), decay.gamma());
    } else if (schedule instanceof Schedule.NaturalExp decay) {
      checkDecay(decay.base(), decay.gamma());
    } else if (schedule instanceof Schedule.InverseTime decay) {
      checkDecay(decay.base(), decay.gamma());
    } else if (schedule instanceof Schedule.Noam noam) {
      requireRate(noam.base());
      requireCount("modelWidth", noam.modelWidth());
      requireCount("warmupSteps", noam.warmupSteps());
    } else if (schedule instanceof Schedule.Cosine cosine) {
      cosine.base().ifPresent(Rate::requireRate);
      requireRate(cosine.minimum());
      requireCount("period", cosine.period());
    } else if (schedule instanceof Schedule.Warmup warmup) {
      requireRate(warmup.start());
      requireRate(warmup.end());
      requireCount("steps", warmup.steps());
      warmup.after().ifPresent(Rate::check);
    }
  }

  private static void checkDecay(OptionalDouble base, double gamma) {
    base.ifPresent(Rate::requireRate);
    Range.NOT_NEGATIVE.require("gamma", gamma);
  }

  private static void requireCount(String what, long count) {
    Range.POSITIVE.require(what, (double) count);
  }

  private static double requireRate(double value) {
    return Range.NOT_NEGATIVE.require("the learning rate", value);
  }
}
