package scull.ir.shape;

import com.google.common.collect.ImmutableList;
import com.google.common.math.LongMath;
import java.util.ArrayList;
import java.util.List;
import scull.ir.TensorType;

/**
 * The extents of a dense tensor without sequences. Only the first may be unknown. It is then a
 * negative number, and two tensors with the same number have as many rows in every step.
 */
public record Shape(ImmutableList<Long> extents) {
  /** The numbers from -1 down to this one stand for the lengths of feeds. */
  static final long LAST_OF_FEEDS = Integer.MIN_VALUE;

  public static Shape of(List<Long> extents) {
    return new Shape(ImmutableList.copyOf(extents));
  }

  public static Shape matrix(long rows, long columns) {
    return new Shape(ImmutableList.of(rows, columns));
  }

  public int rank() {
    return extents.size();
  }

  public long extent(int axis) {
    return extents.get(axis);
  }

  /** Whether the first extent is known only at run time. */
  public boolean hasRows() {
    return !extents.isEmpty() && extents.get(0) < 0;
  }

  /** Whether it has one row for each sample of some feed. */
  public boolean hasSamples() {
    return hasRows() && rows() >= LAST_OF_FEEDS;
  }

  /** A tensor of a fixed size counts as one row. */
  public long rows() {
    return hasRows() ? extents.get(0) : 1;
  }

  /** The elements of one of its {@link #rows}. */
  public long width() {
    long width = 1;
    for (int axis = hasRows() ? 1 : 0; axis < extents.size(); axis++) {
      width = LongMath.saturatedMultiply(width, extents.get(axis));
    }
    return width;
  }

  public Shape with(int axis, long extent) {
    List<Long> changed = new ArrayList<>(extents);
    changed.set(axis, extent);
    return of(changed);
  }

  /** As a declaration or a reshape spells it. */
  public ImmutableList<Long> declared() {
    return rows() < TensorType.UNKNOWN ? with(0, TensorType.UNKNOWN).extents : extents;
  }

  /** An axis counted from the front, or a number out of range. */
  public int axis(long fromEitherEnd) {
    return (int)
        Math.max(-1, Math.min(rank(), fromEitherEnd < 0 ? fromEitherEnd + rank() : fromEitherEnd));
  }
}
