package scull.plan.model;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import java.util.Collections;
import java.util.List;
import java.util.OptionalInt;
import java.util.Set;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.analysis.Dataflow;
import scull.ir.op.AlongAxes;
import scull.ir.op.Slots;

/** Tells from declared shapes which axis of a value runs over the batch. */
final class BatchAxes {
  private final Dataflow flow;

  /** The batch size, if the feeds declare one. */
  private final Set<Long> declaredSizes;

  /** Whether some feed leaves it open. If none does, an unknown extent is usually a length. */
  private final boolean isOpen;

  BatchAxes(Dataflow flow, List<Feed> feeds) {
    this.flow = flow;
    List<Long> sizes =
        feeds.stream().flatMap(feed -> feed.type().shape().stream().limit(1)).toList();
    this.declaredSizes = sizes.stream().filter(extent -> extent > 1).collect(toImmutableSet());
    this.isOpen = sizes.contains(TensorType.UNKNOWN);
  }

  /** Empty unless the shape leaves no doubt. */
  OptionalInt of(String name) {
    List<Long> shape = shape(name);
    if (!shape.isEmpty() && declaredSizes.contains(shape.get(0))) {
      // Otherwise the first extent may be the steps of a time-major feed.
      return isOpen && unknownExtents(name) > 0 ? OptionalInt.empty() : OptionalInt.of(0);
    }
    int unknown = shape.indexOf(TensorType.UNKNOWN);
    // As a reshape leaves it, when it joins the batch with an unknown length.
    boolean hidesDeclaredSize =
        unknown == 0 && !declaredSizes.isEmpty() && Collections.disjoint(shape, declaredSizes);
    return unknownExtents(name) == 1 && (isOpen || hidesDeclaredSize)
        ? OptionalInt.of(unknown)
        : OptionalInt.empty();
  }

  /**
   * Like {@link #of}, with a guess where there is doubt: the first axis, or the second of a
   * time-major tensor.
   */
  int likeliest(String name) {
    List<Long> shape = shape(name);
    if (isOpen) {
      return of(name).orElse(Math.max(0, shape.indexOf(TensorType.UNKNOWN)));
    }
    boolean isTimeMajor =
        shape.size() > 2
            && (declaredSizes.contains(shape.get(1))
                || (declaredSizes.isEmpty() && shape.get(0) != 1 && shape.get(1) == 1));
    return of(name).orElse(isTimeMajor ? 1 : 0);
  }

  boolean isWorkedAlong(AlongAxes op) {
    return of(op.input()).stream().anyMatch(axis -> op.includes(axis, shape(op.input()).size()));
  }

  /** Whether no result has room for a batch, though each of these inputs is one. */
  boolean vanishes(Op op, List<String> batches) {
    List<TensorType> results =
        op.outputNames().stream().flatMap(name -> flow.tensor(name).stream()).toList();
    return !results.isEmpty()
        && batches.stream().allMatch(name -> of(name).isPresent())
        && results.stream().noneMatch(this::mayHoldBatch);
  }

  /** Whether a result has two axes for the batch, though each of these inputs has one. */
  boolean doubles(Op op, List<String> batches) {
    return declaredSizes.isEmpty()
        && batches.size() > 1
        && batches.stream().allMatch(name -> of(name).isPresent())
        && op.firstOutput(Slots.OUT).filter(name -> unknownExtents(name) > 1).isPresent();
  }

  /** Whether this slice of a tensor's shape holds only extents that are the same in every batch. */
  boolean leavesOutBatch(AlongAxes slice, String tensor) {
    List<Long> shape = shape(tensor);
    return !shape.isEmpty()
        && slice
            .rangeOfVector(shape.size())
            .filter(
                taken ->
                    IntStream.range(0, shape.size())
                        .noneMatch(axis -> taken.contains((long) axis) && mayBeBatch(shape, axis)))
            .isPresent();
  }

  private boolean mayBeBatch(List<Long> shape, int axis) {
    long extent = shape.get(axis);
    return extent == TensorType.UNKNOWN
        || declaredSizes.contains(extent)
        || (extent == 1 && !isOpen)
        || (axis == 0 && !(declaredSizes.isEmpty() && shape.contains(TensorType.UNKNOWN)));
  }

  private boolean mayHoldBatch(TensorType type) {
    if (!declaredSizes.isEmpty()) {
      return type.elements().orElse(0) != 1;
    }
    // Paddle declares a batched product as 1 where an unknown extent meets a 1.
    return type.shape().contains(TensorType.UNKNOWN)
        || (type.rank() > 2 && type.shape().get(0) == 1);
  }

  private int unknownExtents(String name) {
    return Collections.frequency(shape(name), TensorType.UNKNOWN);
  }

  private List<Long> shape(String name) {
    return flow.tensor(name).map(TensorType::shape).orElse(ImmutableList.of());
  }
}
