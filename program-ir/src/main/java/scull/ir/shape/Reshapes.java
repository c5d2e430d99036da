package scull.ir.shape;

import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import scull.ir.Op;
import scull.ir.op.OpTraits;

/** The ops that change only the shape of a tensor, or the order of its axes. */
public final class Reshapes {
  /** The output in which such an op tells its gradient op the shape that it was given. */
  public static final String OLD_SHAPE = "XShape";

  private static final ImmutableSet<String> TYPES =
      ImmutableSet.of("reshape2", "squeeze2", "unsqueeze2", "flatten_contiguous_range");

  private Reshapes() {}

  public static boolean isReshape(Op op) {
    return TYPES.contains(op.type());
  }

  public static boolean isGradient(Op op) {
    return TYPES.contains(OpTraits.forwardType(op).orElse(""));
  }

  /** Empty if the op reads its shape at run time, or does not leave the rows as they are. */
  public static Optional<Shape> result(Op op, Shape x) {
    if (!isReshape(op) || op.inputNames().size() != 1) {
      return Optional.empty();
    }
    List<Long> extents =
        switch (op.type()) {
          case "reshape2" -> reshaped(op.integers("shape"), x);
          case "squeeze2" -> squeezed(op.integers("axes"), x);
          case "unsqueeze2" -> unsqueezed(op.integers("axes"), x);
          default -> flattened(op.integer("start_axis", 1), op.integer("stop_axis", 1), x);
        };
    Shape result = Shape.of(extents);
    return !extents.isEmpty()
            && extents.get(0) != 0
            && extents.subList(1, extents.size()).stream().allMatch(extent -> extent > 0)
            && result.rows() == x.rows()
            && result.width() == x.width()
        ? Optional.of(result)
        : Optional.empty();
  }

  /** The order in which a transposition, or its gradient op, takes the axes of its input. */
  public static Optional<List<Long>> order(Op op, Shape x) {
    List<Long> stated = op.integers("axis");
    List<Long> inverse = new ArrayList<>();
    for (long axis = 0; axis < x.rank(); axis++) {
      inverse.add((long) stated.indexOf(axis));
    }
    return stated.size() != x.rank()
            || stated.isEmpty()
            || inverse.contains(-1L)
            || (x.hasRows() && stated.get(0) != 0)
        ? Optional.empty()
        : Optional.of(op.type().equals("transpose2") ? stated : inverse);
  }

  public static Shape transposed(Shape x, List<Long> order) {
    return Shape.of(order.stream().map(axis -> x.extent(axis.intValue())).toList());
  }

  private static List<Long> reshaped(List<Long> stated, Shape x) {
    List<Long> extents = new ArrayList<>(stated);
    long others = 1;
    for (int axis = 0; axis < stated.size(); axis++) {
      if (stated.get(axis) < -1 || (stated.get(axis) == 0 && axis >= x.rank())) {
        return List.of();
      }
      if (stated.get(axis) == 0) {
        extents.set(axis, x.extent(axis));
      }
      others *= Math.max(1, extents.get(axis));
    }
    int open = stated.indexOf(-1L);
    if (open >= 0 && others > 0) {
      extents.set(open, open == 0 && x.hasRows() ? x.rows() : x.width() / others);
    }
    return open == stated.lastIndexOf(-1L) ? extents : List.of();
  }

  private static List<Long> squeezed(List<Long> axes, Shape x) {
    Set<Integer> named = new HashSet<>();
    axes.forEach(axis -> named.add(x.axis(axis)));
    // A batch of one sample would lose its first axis.
    if (axes.isEmpty() || (x.hasRows() && named.contains(0))) {
      return List.of();
    }
    List<Long> extents = new ArrayList<>();
    for (int axis = 0; axis < x.rank(); axis++) {
      if (!named.contains(axis) || x.extent(axis) != 1) {
        extents.add(x.extent(axis));
      }
    }
    return extents;
  }

  private static List<Long> unsqueezed(List<Long> axes, Shape x) {
    List<Long> extents = new ArrayList<>(x.extents());
    for (long axis : axes) {
      long at = axis < 0 ? axis + extents.size() + 1 : axis;
      if (at < 0 || at > extents.size()) {
        return List.of();
      }
      extents.add((int) at, 1L);
    }
    return extents;
  }

  private static List<Long> flattened(long start, long stop, Shape x) {
    int first = x.axis(start);
    int last = x.axis(stop);
    if (first < (x.hasRows() ? 1 : 0) || last < first || last >= x.rank()) {
      return List.of();
    }
    List<Long> extents = new ArrayList<>(x.extents());
    List<Long> joined = extents.subList(first, last + 1);
    long product = Shape.of(joined).width();
    joined.clear();
    joined.add(product);
    return extents;
  }
}
