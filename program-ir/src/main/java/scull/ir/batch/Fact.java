package scull.ir.batch;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.List;

/**
 * How a value depends on the batch. At most one axis holds the batch, and each entry along it
 * follows from its own sample, from the weights, and from the totals that {@code scaling} tells of.
 */
record Fact(ImmutableList<Extent> shape, Content content, Scaling scaling) {
  static final int NO_AXIS = -1;

  int rank() {
    return shape.size();
  }

  /** An axis, counted from the end if it is negative. */
  int axis(long stated) {
    Tie.unless(-rank() <= stated && stated < rank(), Tie.UNKNOWN);
    return Math.floorMod(stated, rank());
  }

  Extent extent(long axis) {
    return shape.get(axis(axis));
  }

  /** A copy to change. */
  List<Extent> extents() {
    return new ArrayList<>(shape);
  }

  /** A copy of the extents from {@code first} up to {@code end}, which is left out. */
  List<Extent> extents(int first, int end) {
    Tie.unless(0 <= first && first <= end && end <= rank(), Tie.UNKNOWN);
    return new ArrayList<>(shape.subList(first, end));
  }

  static int batchAxis(List<Extent> shape) {
    for (int axis = 0; axis < shape.size(); axis++) {
      if (shape.get(axis).isBatch()) {
        return axis;
      }
    }
    return NO_AXIS;
  }

  boolean hasBatch() {
    return batchAxis(shape) != NO_AXIS;
  }

  /** Whether it differs between trainers even when they have combined their totals. */
  boolean varies() {
    for (Extent extent : shape) {
      if (extent.varies()) {
        return true;
      }
    }
    return content.varies();
  }

  Fact with(Scaling newScaling) {
    return new Fact(shape, content, newScaling);
  }
}
