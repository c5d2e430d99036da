package scull.ir.batch;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.List;
import java.util.Objects;
import java.util.Optional;
import scull.ir.batch.Content.Numbers;
import scull.ir.batch.Content.Positions;
import scull.ir.batch.Content.Values;
import scull.ir.batch.Site.Algebra;

/** Ops that lay several tensors side by side. */
final class JoinRules {
  private static final String AXIS = "axis";

  private JoinRules() {}

  static void addTo(Rules rules) {
    rules.add("concat", JoinRules::concat);
    rules.add("stack", JoinRules::stack);
    rules.add("tensor_array_to_tensor", JoinRules::joinArray);
  }

  private static void concat(Site site) {
    site.is(Algebra.SUM);
    List<Fact> parts = site.anyOf(X);
    int axis = parts.get(0).axis(site.constant(AXIS, 0, "AxisTensor"));
    List<Extent> shape = common(parts, axis);
    shape.set(axis, joined(site, parts.stream().map(part -> part.extent(axis)).toList()));
    site.out(OUT, shape, content(parts, shape, axis, parts.get(0).extent(axis).is(1)));
  }

  private static void stack(Site site) {
    site.is(Algebra.SUM);
    List<Fact> parts = site.anyOf(X);
    List<Extent> shape = common(parts, Fact.NO_AXIS);
    int axis = ReshapeRules.newAxis(site.constant(AXIS, 0), shape.size());
    shape.add(axis, Extent.of(parts.size()));
    site.out(Y, shape, content(parts, shape, axis, true));
  }

  private static void joinArray(Site site) {
    site.is(Algebra.SUM);
    Fact entry = Site.ordinary(site.entries(X));
    List<Extent> shape = entry.extents();
    long stated = site.constant(AXIS, 0);
    if (site.op.flag("use_stack")) {
      shape.add(ReshapeRules.newAxis(stated, entry.rank()), site.unknown());
    } else {
      Extent extent = entry.extent(stated).plain();
      Tie.unless(!extent.isPadded(), Tie.PADDING);
      shape.set(
          entry.axis(stated),
          extent.isBatch()
              ? extent.withSizes(site.unknown().size(), extent.inner())
              : site.unknown());
    }
    site.out(OUT, shape);
  }

  /** The shape that the parts share, but for one axis. */
  private static List<Extent> common(List<Fact> parts, int except) {
    List<Extent> shape = parts.get(0).extents();
    for (Fact part : parts) {
      Tie.unless(part.rank() == shape.size(), Tie.UNKNOWN);
      for (int axis = 0; axis < shape.size(); axis++) {
        if (axis != except) {
          shape.set(axis, shape.get(axis).meet(part.extent(axis)));
        }
      }
    }
    return shape;
  }

  private static Extent joined(Site site, List<Extent> parts) {
    Extent first = parts.get(0);
    if (parts.size() == 1) {
      return first;
    }
    Optional<Size> length = Optional.of(Size.of(0));
    if (parts.stream().noneMatch(Extent::isBatch)) {
      for (Extent part : parts) {
        Size size = part.workedAlong().size();
        length = length.flatMap(size::plus);
      }
      return length.map(Extent::of).orElseGet(site::unknown);
    }
    Tie.unless(parts.stream().allMatch(Extent::isBatch), Tie.ACROSS);
    for (Extent part : parts) {
      boolean isAlike =
          Objects.equals(part.count(), first.count()) && part.inner().equals(first.inner());
      length = length.filter(unused -> isAlike).flatMap(part.outer()::plus);
    }
    if (length.isPresent()) {
      return first.plain().withSizes(length.get(), first.inner());
    }
    Tie.unless(parts.stream().noneMatch(Extent::isPresumed), Tie.STATED_SIZE);
    // Unlike batches, one below the other, line up only with the same ones in the same order.
    boolean even = parts.stream().allMatch(part -> part.count() != null && part.count().even());
    boolean nests =
        parts.stream().anyMatch(part -> part.count() != null && !part.count().ordered());
    Object identity = nests ? site.identity() : parts.stream().map(Extent::plain).toList();
    return Extent.of(new Count(identity, even, false, null));
  }

  private static Content content(
      List<Fact> parts, List<Extent> shape, int axis, boolean firstIsOneWide) {
    boolean keepsOrder = shape.subList(0, axis).stream().allMatch(extent -> extent.is(1));
    if (keepsOrder && parts.stream().allMatch(part -> part.content() instanceof Numbers)) {
      return Content.numbers(
          parts.stream().flatMap(part -> ((Numbers) part.content()).elements().stream()).toList());
    }
    parts.stream().skip(1).forEach(Site::ordinary);
    if (parts.get(0).content() instanceof Positions positions && !positions.firstColumn()) {
      Tie.unless(axis == shape.size() - 1 && firstIsOneWide, Tie.PLACE);
      return new Positions(positions.stride(), parts.size() > 1);
    }
    Site.ordinary(parts.get(0));
    return parts.stream().allMatch(part -> part.content().isZeroPadded())
        ? Values.ZERO_PADDED
        : Values.ANY;
  }
}
