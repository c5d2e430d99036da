package scull.ir.build;

import scull.ir.Internal;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.op.Slots;

/**
 * How the startup program fills a parameter.
 *
 * @param template an op without slots; the builder adds {@code Out}, {@code shape} and {@code
 *     dtype}
 */
public record Initializer(Op template) {
  private static final DiagnosticType HAS_SLOTS =
      DiagnosticType.error(
          "build-initializer",
          "the initializer %s names variables",
          "give it attributes only; the builder adds its output");
  private static final DiagnosticType UNKNOWN_EXTENT =
      DiagnosticType.error(
          "build-unknown-extent",
          "\"%s\" has shape %s, which the startup program cannot fill",
          "give every extent");

  public Initializer {
    if (!template.inputNames().isEmpty() || !template.outputNames().isEmpty()) {
      throw new UsageException(HAS_SLOTS.with(template.type()));
    }
  }

  public static Initializer constant(float value) {
    return new Initializer(Op.of("fill_constant").with("value", Value.of(value)));
  }

  /** Paddle takes seed 0 to mean its global generator. */
  public static Initializer uniform(float min, float max, int seed) {
    return new Initializer(
        Op.of("uniform_random")
            .with("min", Value.of(min))
            .with("max", Value.of(max))
            .with("seed", Value.of(seed)));
  }

  /** Paddle takes seed 0 to mean its global generator. */
  public static Initializer normal(float mean, float deviation, int seed) {
    return new Initializer(
        Op.of("gaussian_random")
            .with("mean", Value.of(mean))
            .with("std", Value.of(deviation))
            .with("seed", Value.of(seed)));
  }

  /**
   * The op that fills a variable.
   *
   * @hidden
   */
  @Internal
  public Op filling(String name, TensorType type) {
    if (type.shape().stream().anyMatch(extent -> extent < 0)) {
      throw new UsageException(UNKNOWN_EXTENT.with(name, type.shape()));
    }
    return template
        .withOutput(Slots.OUT, name)
        .with("shape", Value.longs(type.shape()))
        .with("dtype", Value.of(type.dataType().code()))
        .withRole(OpRole.FORWARD);
  }
}
