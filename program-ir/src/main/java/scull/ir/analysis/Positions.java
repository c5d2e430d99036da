package scull.ir.analysis;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.util.AbstractList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.RandomAccess;

/** Ascending positions of ops, unboxed. Only the analysis that fills it can change it. */
final class Positions extends AbstractList<Integer> implements RandomAccess {
  private static final int[] NONE = {};

  private int[] values = NONE;
  private int size;

  /** Adds a position that is not below the last, and tells whether it is new. */
  @CanIgnoreReturnValue
  boolean append(int position) {
    if (size > 0 && values[size - 1] == position) {
      return false;
    }
    if (size == values.length) {
      values = size == 0 ? new int[2] : Arrays.copyOf(values, 2 * size);
    }
    values[size++] = position;
    return true;
  }

  int lastBelow(int limit, int fallback) {
    int count = countBelow(limit);
    return count == 0 ? fallback : values[count - 1];
  }

  int firstAbove(int limit, int fallback) {
    int count = countBelow(limit + 1);
    return count == size ? fallback : values[count];
  }

  /** Those from {@code first} to {@code last}, both included. */
  List<Integer> between(int first, int last) {
    int from = countBelow(first);
    int to = countBelow(last + 1);
    return from >= to ? List.of() : to - from == size ? this : subList(from, to);
  }

  private int countBelow(int limit) {
    int found = Arrays.binarySearch(values, 0, size, limit);
    return found >= 0 ? found : -found - 1;
  }

  @Override
  public Integer get(int index) {
    return values[Objects.checkIndex(index, size)];
  }

  @Override
  public int size() {
    return size;
  }
}
