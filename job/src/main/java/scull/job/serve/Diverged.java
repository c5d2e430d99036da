package scull.job.serve;

import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.function.DoublePredicate;
import scull.ir.DataType;

/** Finds the values that training leaves when it diverges. */
final class Diverged {
  /** Servers turn NaN and infinity into the largest float, 3.4e38, and go on training from it. */
  private static final float LARGEST = 1e38f;

  private Diverged() {}

  static boolean is(float number) {
    return Float.isNaN(number) || Math.abs(number) >= LARGEST;
  }

  /** The first value in a block of a tensor that is at fault. */
  static Optional<Float> among(ByteBuffer values, DataType type, DoublePredicate isAtFault) {
    while (values.hasRemaining()) {
      float number;
      switch (type) {
        case FLOAT32 -> number = values.getFloat();
        case BFLOAT16 -> number = Float.intBitsToFloat(values.getShort() << 16);
        case FLOAT16 -> number = zeroIfFinite(values.getShort());
        case FLOAT64 -> number = zeroIfFinite(values.getDouble());
        default -> {
          return Optional.empty();
        }
      }
      if (isAtFault.test(number)) {
        return Optional.of(number);
      }
    }
    return Optional.empty();
  }

  private static float zeroIfFinite(double number) {
    return Double.isFinite(number) ? 0 : (float) number;
  }

  /** Java 17 has no float16. One is NaN or infinite if all five bits of its exponent are set. */
  private static float zeroIfFinite(short half) {
    if ((half & 0x7c00) != 0x7c00) {
      return 0;
    }
    return (half & 0x3ff) != 0 ? Float.NaN : Math.copySign(Float.POSITIVE_INFINITY, half);
  }
}
