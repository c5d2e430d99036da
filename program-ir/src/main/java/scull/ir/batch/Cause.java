package scull.ir.batch;

import org.jspecify.annotations.Nullable;

/**
 * Why trainers' gradients do not add up to that of their combined batch.
 *
 * @param op a position in block 0
 * @param how words that follow the op's type
 */
public record Cause(int op, String how) {
  static @Nullable Cause earlier(@Nullable Cause one, @Nullable Cause other) {
    return one == null || (other != null && other.op < one.op) ? other : one;
  }
}
