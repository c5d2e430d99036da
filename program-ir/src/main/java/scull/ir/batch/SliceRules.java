package scull.ir.batch;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import com.google.common.collect.Lists;
import com.google.common.primitives.Longs;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import scull.ir.batch.Content.Numbers;
import scull.ir.batch.Site.Algebra;

/** Ops that cut a tensor into runs. Along the batch, only whole batches can be cut out. */
final class SliceRules {
  private static final String INPUT = "Input";
  private static final String AXIS = "axis";

  /** Paddle writes an open end as this number, or a larger one. */
  private static final long OPEN_END = 10_000_000;

  private SliceRules() {}

  static void addTo(Rules rules) {
    rules.add("slice strided_slice", SliceRules::slice);
    rules.add("set_value", SliceRules::setValue);
    rules.add("split", SliceRules::split);
    rules.add("unbind", site -> unstack(site, OUT));
    rules.add("unstack", site -> unstack(site, Y));
  }

  /** The bounds of a slice along one axis. */
  private record Run(int axis, Extent start, Extent end, Extent step) {
    boolean isKnown() {
      return start.isKnown() && end.isKnown() && step.is(1);
    }

    long first(long length) {
      return position(start.known(), length);
    }

    long end(long length) {
      return Math.max(first(length), position(end.known(), length));
    }

    private static long position(long stated, long length) {
      return Longs.constrainToRange(stated < 0 ? stated + length : stated, 0, Math.max(0, length));
    }
  }

  private static List<Run> runs(Site site, Fact x, String steps, String... stepSlots) {
    List<Long> axes = site.constants("axes");
    List<Extent> starts = site.numbers("starts", "StartsTensor", "StartsTensorList");
    List<Extent> ends = site.numbers("ends", "EndsTensor", "EndsTensorList");
    List<Extent> stated = site.numbers(steps, stepSlots);
    List<Extent> strides = stated.isEmpty() ? Collections.nCopies(axes.size(), Extent.ONE) : stated;
    Tie.unless(
        Stream.of(starts, ends, strides).allMatch(list -> list.size() == axes.size()), Tie.UNKNOWN);
    return IntStream.range(0, axes.size())
        .mapToObj(i -> new Run(x.axis(axes.get(i)), starts.get(i), ends.get(i), strides.get(i)))
        .toList();
  }

  private static void slice(Site site) {
    site.is(Algebra.SUM);
    Fact x = site.any(INPUT);
    List<Run> runs = runs(site, x, "strides", "StridesTensor", "StridesTensorList");
    Content content;
    if (x.content() instanceof Numbers numbers
        && x.rank() == 1
        && runs.size() == 1
        && runs.get(0).isKnown()) {
      int length = numbers.elements().size();
      Run run = runs.get(0);
      content =
          Content.numbers(
              numbers.elements().subList((int) run.first(length), (int) run.end(length)));
    } else {
      content = x.content().moved();
    }
    site.out(OUT, cut(site, x, runs, "decrease_axis"), content);
  }

  private static void setValue(Site site) {
    Fact x = site.in(INPUT);
    List<Run> runs = runs(site, x, "steps", "StepsTensorList");
    List<Extent> part = cut(site, x, runs, "decrease_axes");
    Tie.unless(site.constants("none_axes").isEmpty(), Tie.UNKNOWN);
    List<Extent> values =
        site.has("ValueTensor") ? site.in("ValueTensor").shape() : site.numbers("shape");
    List<Extent> both = ElementRules.broadcast(part, values, -1);
    List<Extent> shape = new ArrayList<>(Lists.transform(x.shape(), Extent::plain));
    int axis = Fact.batchAxis(both);
    if (axis != Fact.NO_AXIS) {
      int own = Fact.batchAxis(shape);
      Tie.unless(
          own != Fact.NO_AXIS && axis - both.size() == Fact.batchAxis(part) - part.size(),
          Tie.PAIRS);
      Tie.unless(
          both.subList(axis + 1, both.size()).stream().noneMatch(Extent::isBatch), Tie.PAIRS);
      if (part.get(Fact.batchAxis(part)).hasLengthOf(shape.get(own))) {
        shape.set(own, both.get(axis).plain());
      }
    }
    site.out(OUT, shape);
  }

  private static List<Extent> cut(Site site, Fact x, List<Run> runs, String decreased) {
    List<Extent> shape = x.extents();
    runs.forEach(run -> shape.set(run.axis(), cut(site, shape.get(run.axis()), run)));
    Set<Integer> dropped = new TreeSet<>(Lists.transform(site.constants(decreased), x::axis));
    Tie.unless(dropped.stream().noneMatch(axis -> shape.get(axis).varies()), Tie.ACROSS);
    return ReductionRules.without(shape, dropped, false);
  }

  private static Extent cut(Site site, Extent extent, Run run) {
    boolean isOpen = run.end().isKnown() && run.end().known() >= OPEN_END;
    boolean toEnd = run.end().hasLengthOf(extent) || (isOpen && !extent.isKnown());
    if (run.start().is(0) && toEnd && run.step().is(1)) {
      return extent;
    }
    if (extent.isBatch()) {
      Tie.unless(run.step().is(1), Tie.ACROSS);
      long batches = Extent.of(extent.outer()).known();
      long first = batches(site, extent, run.start());
      long end = toEnd ? batches : batches(site, extent, run.end());
      Tie.unless(first < end && end <= batches, Tie.ACROSS);
      return extent.withSizes(Size.of(end - first), extent.inner());
    }
    Extent whole = extent.workedAlong();
    if (run.start().is(0) && run.step().is(1) && run.end().isPadded()) {
      return run.end();
    }
    Tie.unless(Stream.of(run.start(), run.end(), run.step()).noneMatch(Extent::varies), Tie.SIZE);
    return whole.isKnown() && run.isKnown()
        ? Extent.of(run.end(whole.known()) - run.first(whole.known()))
        : site.unknown();
  }

  /** How many whole batches a length comes to, along an axis that has several below each other. */
  private static long batches(Site site, Extent extent, Extent length) {
    Extent one = extent.withSizes(Size.ONE, extent.inner());
    if (length.is(0)) {
      return 0;
    }
    if (!length.varies()) {
      OptionalLong declared = site.declaredBatch();
      Tie.unless(
          declared.isPresent() && !extent.outer().is(1) && Count.SAMPLES.equals(extent.count()),
          Tie.ACROSS);
      one = Extent.of(extent.inner().times(Size.of(declared.orElseThrow())));
    }
    return ArithmeticRules.quotient(length, one)
        .filter(batches -> batches.isKnown() && batches.known() > 0)
        .orElseThrow(() -> new Tie(Tie.ACROSS))
        .known();
  }

  private static void split(Site site) {
    site.is(Algebra.SUM);
    Fact x = site.any(X);
    int axis = x.axis(site.constant(AXIS, 0, "AxisTensor"));
    int count = site.op.output(OUT).size();
    List<Extent> sections = site.numbers("sections", "SectionsTensorList");
    Tie.unless(sections.isEmpty() || sections.size() == count, Tie.UNKNOWN);
    for (int index = 0; index < count; index++) {
      List<Extent> shape = x.extents();
      shape.set(
          axis,
          sections.isEmpty()
              ? equalPart(site, x.extent(axis), count)
              : section(site, x.extent(axis), sections, index));
      site.out(OUT, index, shape, entry(x, index, count));
    }
  }

  private static Extent equalPart(Site site, Extent extent, int count) {
    if (extent.isBatch()) {
      Size outer = extent.outer().over(Size.of(count)).orElseThrow(() -> new Tie(Tie.ACROSS));
      return extent.withSizes(outer, extent.inner());
    }
    return ArithmeticRules.quotient(extent.workedAlong(), Extent.of(count))
        .orElseGet(site::unknown);
  }

  private static Extent section(Site site, Extent extent, List<Extent> sections, int index) {
    Extent stated = sections.get(index);
    if (!stated.is(-1)) {
      return extent.isBatch()
          ? extent.withSizes(Size.of(batches(site, extent, stated)), extent.inner())
          : extent.workedAlong().withSizes(Size.ONE, stated.workedAlong().size());
    }
    Tie.unless(sections.lastIndexOf(stated) == index, Tie.UNKNOWN);
    Optional<Size> rest = Optional.of(extent.isBatch() ? extent.outer() : extent.inner());
    for (int other = 0; other < sections.size(); other++) {
      if (!sections.get(other).is(-1)) {
        Extent taken = section(site, extent, sections, other);
        Size size = extent.isBatch() ? taken.outer() : taken.inner();
        rest = rest.flatMap(size.times(Size.of(-1))::plus);
      }
    }
    Size size = rest.orElseGet(() -> site.unknown().size());
    return extent.isBatch() ? extent.withSizes(size, extent.inner()) : Extent.of(size);
  }

  private static void unstack(Site site, String output) {
    site.is(Algebra.SUM);
    Fact x = site.any(X);
    Set<Integer> axes = Set.of(x.axis(site.constant(AXIS, 0)));
    List<Extent> shape = ReductionRules.without(AxisRules.workedAlong(x, axes), axes, false);
    int count = site.op.output(output).size();
    for (int index = 0; index < count; index++) {
      site.out(output, index, shape, entry(x, index, count));
    }
  }

  /** What one of so many parts holds. A shape that is taken apart gives each its number. */
  private static Content entry(Fact x, int index, int count) {
    return x.content() instanceof Numbers numbers && numbers.elements().size() == count
        ? Content.numbers(List.of(numbers.elements().get(index)))
        : x.content().moved();
  }
}
