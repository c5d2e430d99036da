package scull.train;

import com.google.common.collect.ImmutableList;
import java.util.Optional;
import java.util.OptionalDouble;

/**
 * A learning rate as a function of the global step, which starts at 0. Each follows the class of
 * {@code paddle.optimizer.lr} that it names. The base rate is the one that the program starts with,
 * unless the schedule states its own.
 */
public sealed interface Schedule {
  /** PiecewiseDecay: {@code values[i]} holds until the step reaches {@code boundaries[i]}. */
  record Piecewise(ImmutableList<Long> boundaries, ImmutableList<Double> values)
      implements Schedule {}

  /** ExponentialDecay: base * gamma ^ step. */
  record Exponential(OptionalDouble base, double gamma) implements Schedule {}

  /** NaturalExpDecay: base * e ^ (-gamma * step). */
  record NaturalExp(OptionalDouble base, double gamma) implements Schedule {}

  /** InverseTimeDecay: base / (1 + gamma * step). */
  record InverseTime(OptionalDouble base, double gamma) implements Schedule {}

  /** NoamDecay. Its base defaults to 1, since the program starts with a rate of 0. */
  record Noam(double base, long modelWidth, long warmupSteps) implements Schedule {}

  /** CosineAnnealingDecay: from base to {@code minimum} in {@code period} steps, and back. */
  record Cosine(OptionalDouble base, long period, double minimum) implements Schedule {}

  /** Any other rate, written as in Python: {@code 0.1 * 0.5 ** floor(step / 1000)}. */
  record Formula(String text) implements Schedule {}

  /**
   * LinearWarmup: from start to end in {@code steps}; then {@code after} from its step 0, or end.
   */
  record Warmup(long steps, double start, double end, Optional<Schedule> after)
      implements Schedule {}
}
