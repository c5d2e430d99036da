package scull.ir.shape;

import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.op.OpTraits;

/** The operands of an element-wise op, padded with ones to the rank of its result. */
public record Broadcast(Shape x, Shape y, Shape result) {
  private static final ImmutableSet<String> TYPES =
      ImmutableSet.of(
          "elementwise_add",
          "elementwise_sub",
          "elementwise_mul",
          "elementwise_div",
          "elementwise_max",
          "elementwise_min");

  /** Whether this is such an op, or its gradient op. */
  public static boolean covers(Op op) {
    return TYPES.contains(OpTraits.forwardType(op).orElse(op.type()));
  }

  /** Empty unless the shapes fit in every step. */
  public static Optional<Broadcast> of(Op op, Shape x, Shape y) {
    int rank = Math.max(x.rank(), y.rank());
    int gap = Math.abs(x.rank() - y.rank());
    long stated = op.integer("axis", -1);
    if (stated < -1 || stated > gap) {
      return Optional.empty();
    }
    int axis = stated == -1 ? gap : (int) stated;
    Shape left = padded(x, axis, rank);
    Shape right = padded(y, axis, rank);
    List<Long> extents = new ArrayList<>();
    for (int i = 0; i < rank; i++) {
      long extent = left.extent(i) == 1 ? right.extent(i) : left.extent(i);
      if ((right.extent(i) != 1 && right.extent(i) != extent) || (i > 0 && extent < 0)) {
        return Optional.empty();
      }
      extents.add(extent);
    }
    return Optional.of(new Broadcast(left, right, Shape.of(extents)));
  }

  /** Whether an operand is one row that stands for every row of a matrix, as a bias does. */
  public boolean repeats(Shape operand) {
    return result.rank() == 2
        && result.hasRows()
        && operand.equals(Shape.matrix(1, result.extent(1)));
  }

  private static Shape padded(Shape shape, int axis, int rank) {
    if (shape.rank() == rank) {
      return shape;
    }
    List<Long> extents = new ArrayList<>(Collections.nCopies(rank - shape.rank(), 1L));
    extents.addAll(axis, shape.extents());
    return Shape.of(extents);
  }
}
