package scull.ir.shape;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import scull.ir.Op;

/**
 * A slice that takes the same unbroken run of elements from each row, as {@code x[:, 3, :]} does.
 *
 * @param first where in the row the run starts
 * @param shape that of the slice
 */
public record Columns(long first, Shape shape) {
  public static final String INPUT = "Input";

  /** What a {@code slice} takes from {@code x}, or what its gradient op fills. */
  public static Optional<Columns> of(Op op, Shape x) {
    List<Long> axes = op.integers("axes");
    List<Long> starts = op.integers("starts");
    List<Long> ends = op.integers("ends");
    if (op.inputNames().size() != (op.type().equals("slice") ? 1 : 2)
        || starts.size() != axes.size()
        || ends.size() != axes.size()
        || new HashSet<>(axes).size() != axes.size()) {
      return Optional.empty();
    }
    List<Long> from = new ArrayList<>(Collections.nCopies(x.rank(), 0L));
    List<Long> extents = new ArrayList<>(x.extents());
    for (int i = 0; i < axes.size(); i++) {
      if (axes.get(i) < 0 || axes.get(i) >= x.rank()) {
        return Optional.empty();
      }
      int axis = axes.get(i).intValue();
      long whole = x.extent(axis);
      if (whole > 0) {
        from.set(axis, clamped(starts.get(i), whole));
        extents.set(axis, clamped(ends.get(i), whole) - from.get(axis));
      }
      if (whole > 0
          ? extents.get(axis) < 1
          : starts.get(i) != 0 || ends.get(i) < Integer.MAX_VALUE) {
        return Optional.empty();
      }
    }
    long first = 0;
    long stride = 1;
    boolean isCut = false;
    for (int axis = x.rank() - 1; axis >= (x.hasRows() ? 1 : 0); axis--) {
      if (isCut && extents.get(axis) != 1) {
        return Optional.empty();
      }
      isCut |= extents.get(axis) != x.extent(axis);
      first += from.get(axis) * stride;
      stride *= x.extent(axis);
    }
    List<Long> dropped = op.integers("decrease_axis");
    List<Long> left = new ArrayList<>();
    for (int axis = 0; axis < x.rank(); axis++) {
      if (!dropped.contains((long) axis) || extents.get(axis) != 1) {
        left.add(extents.get(axis));
      }
    }
    return left.isEmpty() || left.size() + dropped.size() != x.rank()
        ? Optional.empty()
        : Optional.of(new Columns(first, Shape.of(left)));
  }

  public long width() {
    return shape.width();
  }

  private static long clamped(long place, long extent) {
    return Math.max(0, Math.min(extent, place < 0 ? place + extent : place));
  }
}
