package scull.ir.batch;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import scull.ir.batch.Site.Algebra;

/** Ops that lay the elements of one tensor out anew, or repeat them. */
final class ReshapeRules {
  private static final String AXIS = "axis";
  private static final String AXES = "axes";
  private static final String SHAPE = "shape";

  private ReshapeRules() {}

  static void addTo(Rules rules) {
    rules.add("reshape reshape2", site -> reshapes(site, x -> reshape(site, x)));
    rules.add("flatten2", site -> reshapes(site, x -> toMatrix(site, x)));
    rules.add("flatten_contiguous_range", site -> reshapes(site, x -> flatten(site, x)));
    rules.add("squeeze2", site -> reshapes(site, x -> squeeze(site, x)));
    rules.add("unsqueeze2", site -> reshapes(site, x -> unsqueeze(site, x)));
    rules.add("transpose transpose2", site -> moves(site, x -> transpose(site, x)));
    rules.add(
        "tile",
        site ->
            moves(
                site,
                x -> tile(x, site.numbers("repeat_times", "RepeatTimes", "repeat_times_tensor"))));
    rules.add(
        "expand",
        site ->
            moves(
                site,
                x -> tile(x, site.numbers("expand_times", "ExpandTimes", "expand_times_tensor"))));
    rules.add(
        "expand_v2",
        site -> moves(site, x -> expand(x, site.numbers(SHAPE, "Shape", "expand_shapes_tensor"))));
    rules.add(
        "expand_as_v2",
        site ->
            moves(
                site,
                x -> expand(x, site.has(Y) ? site.like(Y).shape() : site.numbers("target_shape"))));
    rules.add("repeat_interleave", site -> moves(site, x -> interleave(site, x)));
  }

  private static void reshapes(Site site, Function<Fact, List<Extent>> shape) {
    site.is(Algebra.SUM);
    Fact x = site.any(X);
    site.out(OUT, shape.apply(x), x.content().reshaped());
  }

  private static void moves(Site site, Function<Fact, List<Extent>> shape) {
    site.is(Algebra.SUM);
    Fact x = site.any(X);
    site.out(OUT, shape.apply(x), x.content().moved());
  }

  private static List<Extent> reshape(Site site, Fact x) {
    List<Extent> target = new ArrayList<>(site.numbers(SHAPE, "ShapeTensor", "Shape"));
    Tie.unless(target.size() <= Variables.MOST_AXES, Tie.UNKNOWN);
    for (int axis = 0; axis < target.size(); axis++) {
      if (target.get(axis).is(0)) {
        target.set(axis, x.extent(axis));
      }
    }
    return Reshape.of(site, x.shape(), target);
  }

  private static List<Extent> toMatrix(Site site, Fact x) {
    int axis = (int) site.constant(AXIS, 1);
    return List.of(joined(site, x.extents(0, axis)), joined(site, x.extents(axis, x.rank())));
  }

  private static List<Extent> flatten(Site site, Fact x) {
    if (x.rank() == 0) {
      return List.of(Extent.ONE);
    }
    int first = x.axis(site.constant("start_axis", 1));
    int end = x.axis(site.constant("stop_axis", 1)) + 1;
    List<Extent> shape = x.extents(0, first);
    shape.add(joined(site, x.extents(first, end)));
    shape.addAll(x.extents(end, x.rank()));
    return shape;
  }

  private static Extent joined(Site site, List<Extent> extents) {
    return Reshape.of(site, extents, List.of(Reshape.REST)).get(0);
  }

  /** Paddle leaves a named axis in place unless its length is 1. */
  private static List<Extent> squeeze(Site site, Fact x) {
    List<Long> stated = site.constants(AXES);
    Set<Integer> axes = new TreeSet<>();
    for (int axis = 0; axis < x.rank(); axis++) {
      Extent extent = x.extent(axis);
      boolean isNamed = stated.contains((long) axis) || stated.contains((long) axis - x.rank());
      Tie.unless(!isNamed || !extent.varies() || !extent.size().is(1), Tie.SIZE);
      if (isNamed
          ? extent.is(1) || (!extent.varies() && !extent.isKnown())
          : stated.isEmpty() && extent.is(1)) {
        axes.add(axis);
      }
    }
    return ReductionRules.without(x.shape(), axes, false);
  }

  private static List<Extent> unsqueeze(Site site, Fact x) {
    List<Extent> shape = x.extents();
    for (long axis : site.constants(AXES, "AxesTensorList", "AxesTensor")) {
      shape.add(newAxis(axis, shape.size()), Extent.ONE);
    }
    return shape;
  }

  /** Where an axis is put in, counted from the end if it is negative. */
  static int newAxis(long stated, int rank) {
    Tie.unless(-rank - 1 <= stated && stated <= rank && rank < Variables.MOST_AXES, Tie.UNKNOWN);
    return Math.floorMod(stated, rank + 1);
  }

  private static List<Extent> transpose(Site site, Fact x) {
    List<Integer> order = site.constants(AXIS).stream().map(x::axis).toList();
    Tie.unless(order.size() == x.rank() && Set.copyOf(order).size() == x.rank(), Tie.UNKNOWN);
    return order.stream().map(x::extent).toList();
  }

  private static List<Extent> tile(Fact x, List<Extent> times) {
    int rank = Math.max(x.rank(), times.size());
    List<Extent> shape = withRank(x.shape(), rank);
    List<Extent> copies = withRank(times, rank);
    for (int axis = 0; axis < rank; axis++) {
      shape.set(axis, tiled(shape.get(axis), copies.get(axis)));
    }
    return shape;
  }

  private static Extent tiled(Extent extent, Extent copies) {
    if (extent.isBatch() && !copies.varies()) {
      return extent.withSizes(copies.size().times(extent.outer()), extent.inner());
    }
    Extent product = ArithmeticRules.product(extent, copies).orElseThrow(() -> new Tie(Tie.SIZE));
    if (extent.isRepeated()) {
      return product.repeated();
    }
    Tie.unless(product.count() == null || product.count().ordered(), Tie.PLACE);
    return product.plain();
  }

  private static List<Extent> expand(Fact x, List<Extent> target) {
    Tie.unless(target.size() >= x.rank(), Tie.UNKNOWN);
    List<Extent> shape = withRank(x.shape(), target.size());
    for (int axis = 0; axis < target.size(); axis++) {
      if (!target.get(axis).is(-1)) {
        shape.set(axis, shape.get(axis).meet(target.get(axis).repeated()));
      }
    }
    return shape;
  }

  private static List<Extent> interleave(Site site, Fact x) {
    int axis = x.axis(site.constant("dim", 0));
    Extent extent = x.extent(axis);
    List<Extent> shape = x.extents();
    if (site.has("RepeatsTensor")) {
      extent.workedAlong();
      shape.set(axis, site.unknown());
    } else {
      Tie.unless(!extent.isPadded(), Tie.PADDING);
      Size copies = Size.of(site.constant("Repeats", 1));
      shape.set(axis, extent.withSizes(extent.outer(), extent.inner().times(copies)));
    }
    return shape;
  }

  private static List<Extent> withRank(List<Extent> extents, int rank) {
    List<Extent> shape = new ArrayList<>(Collections.nCopies(rank - extents.size(), Extent.ONE));
    shape.addAll(extents);
    return shape;
  }
}
