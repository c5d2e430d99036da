package scull.ir.op;

import java.util.Optional;
import scull.ir.Op;

/**
 * An initializer as a function of a seed and a key, so that no row need exist before it is trained.
 * Each value is a quantile of the initializer's distribution, at a place that Paddle's {@code hash}
 * op draws.
 *
 * @param spread half the range of a uniform distribution, or the deviation of a normal one
 */
public record RowStart(Kind kind, double center, double spread) {
  public static final RowStart ZEROS = new RowStart(Kind.CONSTANT, 0, 0);

  /** How many places there are. A float holds the middle of each exactly. */
  public static final int PLACES = 1 << 23;

  /** The share of a normal distribution within two deviations, at which Paddle truncates it. */
  private static final float WITHIN_TWO_DEVIATIONS = 0.9544997f;

  /** The distribution. */
  public enum Kind {
    CONSTANT,
    UNIFORM,
    NORMAL,
    TRUNCATED_NORMAL
  }

  /** Empty unless the op gives every value the same distribution, and one of these. */
  public static Optional<RowStart> of(Op op) {
    if (!op.inputNames().isEmpty()) {
      return Optional.empty();
    }
    double mean = op.number("mean", 0);
    double deviation = op.number("std", 1);
    return switch (op.type()) {
      case "fill_constant" ->
          Optional.of(new RowStart(Kind.CONSTANT, new Fill(op).constant().orElseThrow(), 0));
      case "uniform_random" -> {
        double least = op.number("min", -1);
        double most = op.number("max", 1);
        yield Optional.of(new RowStart(Kind.UNIFORM, (least + most) / 2, (most - least) / 2))
            .filter(start -> op.integer("diag_num", 0) == 0);
      }
      case "gaussian_random" -> Optional.of(new RowStart(Kind.NORMAL, mean, deviation));
      case "truncated_gaussian_random" ->
          Optional.of(new RowStart(Kind.TRUNCATED_NORMAL, mean, deviation))
              .filter(start -> op.number("a", -2) == -2 && op.number("b", 2) == 2);
      default -> Optional.empty();
    };
  }

  public boolean isRandom() {
    return kind != Kind.CONSTANT;
  }

  public boolean isZero() {
    return !isRandom() && center == 0;
  }

  /** How much of the interval from -1 to 1 the places cover. */
  public float reach() {
    return kind == Kind.TRUNCATED_NORMAL ? WITHIN_TWO_DEVIATIONS : 1;
  }

  public double value(long key, long seed, int column) {
    float place = (2f * place(key, seed, column) + 1 - PLACES) / PLACES * reach();
    return switch (kind) {
      case CONSTANT -> center;
      case UNIFORM -> center + spread * place;
      case NORMAL, TRUNCATED_NORMAL -> center + spread * Math.sqrt(2) * inverseErf(place);
    };
  }

  /** XXH64 of the key and the seed, under the column as its own seed, as {@code hash} has it. */
  public static int place(long key, long seed, int column) {
    long first = 0x9E3779B185EBCA87L;
    long second = 0xC2B2AE3D27D4EB4FL;
    long hash = column + 0x27D4EB2F165667C5L + 2 * Long.BYTES;
    for (int word = 0; word < 2; word++) {
      hash ^= Long.rotateLeft((word == 0 ? key : seed) * second, 31) * first;
      hash = Long.rotateLeft(hash, 27) * first + 0x85EBCA77C2B2AE63L;
    }
    hash = (hash ^ (hash >>> 33)) * second;
    hash = (hash ^ (hash >>> 29)) * 0x165667B19E3779F9L;
    return (int) ((hash ^ (hash >>> 32)) & (PLACES - 1));
  }

  /** The polynomials of M. Giles, "Approximating the erfinv function", as precise as a float. */
  public static double inverseErf(double x) {
    double w = -StrictMath.log((1 - x) * (1 + x));
    double at = w < 5 ? w - 2.5 : Math.sqrt(w) - 3;
    double sum = 0;
    for (double coefficient : w < 5 ? CENTRAL : TAIL) {
      sum = sum * at + coefficient;
    }
    return sum * x;
  }

  private static final double[] CENTRAL = {
    2.81022636e-08,
    3.43273939e-07,
    -3.5233877e-06,
    -4.39150654e-06,
    0.00021858087,
    -0.00125372503,
    -0.00417768164,
    0.246640727,
    1.50140941
  };
  private static final double[] TAIL = {
    -0.000200214257,
    0.000100950558,
    0.00134934322,
    -0.00367342844,
    0.00573950773,
    -0.0076224613,
    0.00943887047,
    1.00167406,
    2.83297682
  };
}
