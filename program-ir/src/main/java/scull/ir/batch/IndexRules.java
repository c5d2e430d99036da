package scull.ir.batch;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.List;
import scull.ir.batch.Content.Numbers;
import scull.ir.batch.Content.Positions;
import scull.ir.batch.Content.Values;
import scull.ir.batch.Site.Algebra;

/** Ops that pick elements by indices or by a mask. */
final class IndexRules {
  private static final String INDEX = "Index";
  private static final String INPUT = "Input";

  private IndexRules() {}

  static void addTo(Rules rules) {
    rules.add("gather", IndexRules::gather);
    rules.add("index_select", site -> gather(site, site.constant("dim", 0)));
    rules.add("gather_nd", IndexRules::gatherNd);
    rules.add(
        "take_along_axis", site -> alongAxis(site, INPUT, "Result", site.constant("Axis", 0)));
    rules.add("index_sample", site -> alongAxis(site, X, OUT, 1));
    rules.add("put_along_axis", IndexRules::putAlongAxis);
    rules.add("index_add", IndexRules::indexAdd);
    rules.add("lookup_table", site -> widen(site, "Ids", true, site.in("W").extent(-1)));
    rules.add("lookup_table_v2", site -> widen(site, "Ids", false, site.in("W").extent(-1)));
    rules.add("one_hot", site -> widen(site, X, true, depth(site)));
    rules.add("one_hot_v2", site -> widen(site, X, false, depth(site)));
    rules.add("masked_select", IndexRules::maskedSelect);
    rules.add("where_index", IndexRules::whereIndex);
  }

  /** Paddle's gradient kernel gives every entry of the earlier axes the gradient of the first. */
  private static void gather(Site site) {
    long stated = site.constant("axis", 0, "Axis");
    Fact x = site.op.firstInput(X).flatMap(site::peek).orElseThrow(() -> new Tie(Tie.UNKNOWN));
    Tie.unless(
        Fact.batchAxis(x.extents(0, x.axis(stated))) == Fact.NO_AXIS || !site.differentiates(X),
        "gives every sample the gradient of the first in each trainer's own batch"
            + " (a fault of Paddle's, which index_select does not have)");
    gather(site, stated);
  }

  private static void gather(Site site, long stated) {
    site.is(Algebra.SUM);
    Fact x = site.any(X);
    Fact index = site.index(INDEX);
    int axis = x.axis(stated);
    Tie.unless(index.rank() < 2 || (index.rank() == 2 && index.extent(1).is(1)), Tie.UNKNOWN);
    requireOwnSample(x.extent(axis), index.content().moved());
    List<Extent> shape = x.extents(0, axis);
    shape.addAll(index.extents(0, Math.min(1, index.rank())));
    shape.addAll(x.extents(axis + 1, x.rank()));
    if (x.content() instanceof Numbers numbers
        && index.content() instanceof Numbers picks
        && x.rank() == 1) {
      Fact list = new Fact(numbers.elements(), Values.ANY, Scaling.CONSTANT);
      site.out(
          OUT,
          shape,
          Content.numbers(picks.elements().stream().map(i -> list.extent(i.known())).toList()));
    } else {
      site.out(OUT, shape, Site.ordinary(x).content().moved());
    }
  }

  private static void gatherNd(Site site) {
    site.is(Algebra.SUM);
    Fact x = site.in(X);
    Fact index = site.index(INDEX);
    long depth = index.extent(-1).known();
    Tie.unless(0 < depth && depth <= x.rank(), Tie.UNKNOWN);
    Content first = index.content();
    Tie.unless(!(first instanceof Positions all) || all.firstColumn() || depth == 1, Tie.PLACE);
    requireOwnSample(x.extent(0), first);
    x.extents(1, (int) depth).forEach(IndexRules::requireFixedPlaces);
    List<Extent> shape = index.extents(0, index.rank() - 1);
    shape.addAll(x.extents((int) depth, x.rank()));
    site.out(OUT, shape);
  }

  /** Indices into the batch must point at their own sample, and no others may tell its place. */
  private static void requireOwnSample(Extent extent, Content index) {
    if (index instanceof Positions positions) {
      Tie.unless(extent.isInOrder() && extent.inner().equals(positions.stride()), Tie.PLACE);
    } else {
      requireFixedPlaces(extent);
    }
  }

  private static void requireFixedPlaces(Extent extent) {
    Tie.unless(!extent.varies(), extent.isBatch() ? Tie.ACROSS : Tie.PADDING);
  }

  private static void alongAxis(Site site, String input, String output, long stated) {
    site.is(Algebra.SUM);
    Fact x = site.in(input);
    Fact index = Site.ordinary(site.index(INDEX));
    int axis = x.axis(stated);
    Tie.unless(index.rank() == x.rank(), Tie.UNKNOWN);
    List<Extent> shape = AxisRules.workedAlong(x, List.of(axis));
    shape.set(axis, Extent.ONE);
    requireSameBatch(x, index, axis);
    site.out(output, ElementRules.broadcast(shape, index.shape(), -1));
  }

  /** These ops do not broadcast: indices for fewer rows take the first rows. */
  private static void requireSameBatch(Fact x, Fact index, int axis) {
    int batch = Fact.batchAxis(x.shape());
    Tie.unless(batch == Fact.NO_AXIS || batch == axis || index.extent(batch).isBatch(), Tie.ACROSS);
  }

  private static void putAlongAxis(Site site) {
    Fact x = site.in(INPUT);
    Fact index = site.in(INDEX);
    int axis = x.axis(site.constant("Axis", 0));
    List<Extent> placed = ElementRules.broadcast(List.of(index, site.in("Value")));
    Tie.unless(placed.size() == x.rank() && index.rank() == x.rank(), Tie.UNKNOWN);
    requireSameBatch(x, index, axis);
    requireFixedPlaces(placed.set(axis, Extent.ONE));
    site.out("Result", ElementRules.broadcast(AxisRules.workedAlong(x, List.of(axis)), placed, -1));
  }

  private static void indexAdd(Site site) {
    Fact x = site.in(X);
    Fact added = site.in("AddValue");
    int axis = x.axis(site.constant("axis", 0));
    List<Extent> placed = added.extents();
    requireFixedPlaces(placed.set(added.axis(axis), Extent.ONE));
    site.out(OUT, ElementRules.broadcast(AxisRules.workedAlong(x, List.of(axis)), placed, -1));
  }

  private static Extent depth(Site site) {
    List<Extent> depth = site.numbers("depth", "depth_tensor");
    Tie.unless(depth.size() == 1 && !depth.get(0).varies(), Tie.SIZE);
    return depth.get(0);
  }

  /**
   * Each id becomes a row. The older ops take ids with a last axis of 1, which the row replaces.
   */
  private static void widen(Site site, String slot, boolean replacesLast, Extent width) {
    site.op
        .firstInput("W")
        .flatMap(site::peek)
        .ifPresent(table -> AxisRules.workedAlongFrom(table, 0));
    Fact ids = site.in(slot);
    List<Extent> shape = ids.extents();
    if (replacesLast) {
      requireFixedPlaces(shape.remove(ids.axis(-1)));
    }
    shape.add(width.plain());
    site.out(OUT, shape);
  }

  private static void maskedSelect(Site site) {
    Fact mask = site.in("Mask");
    List<Extent> shape = ElementRules.broadcast(List.of(site.in(X), mask));
    site.out(Y, List.of(selected(site, shape, mask, site.op.input("Mask").get(0))));
  }

  private static void whereIndex(Site site) {
    Fact mask = site.in("Condition");
    Extent selected = selected(site, mask.shape(), mask, site.op.input("Condition").get(0));
    List<Extent> shape = List.of(selected, Extent.of(mask.rank()));
    if (mask.hasBatch()) {
      Tie.unless(mask.extent(0).isInOrder(), Tie.PLACE);
      site.out(OUT, shape, new Positions(mask.extent(0).inner(), mask.rank() > 1));
    } else {
      site.out(OUT, shape);
    }
  }

  /** The axis of the elements that a mask leaves. */
  private static Extent selected(Site site, List<Extent> shape, Fact mask, String name) {
    Tie.unless(
        shape.stream().noneMatch(Extent::isPadded) || mask.content().isZeroPadded(), Tie.PADDING);
    int axis = Fact.batchAxis(shape);
    if (axis == Fact.NO_AXIS) {
      return site.unknown();
    }
    Tie.unless(!shape.get(axis).isPresumed(), Tie.STATED_SIZE);
    boolean ordered = shape.get(axis).isInOrder() && Extent.product(shape.subList(0, axis)).is(1);
    boolean isAlikeForAll =
        (!mask.hasBatch() || mask.extent(Fact.batchAxis(mask.shape())).isRepeated())
            && shape.stream().noneMatch(Extent::isPadded);
    if (ordered && isAlikeForAll) {
      // As when a model takes the upper triangle of each sample's interactions.
      return shape.get(axis).plain().withSizes(Size.ONE, site.unknown().size());
    }
    return Extent.of(new Count(new Count.Selected(name), false, ordered, null));
  }
}
