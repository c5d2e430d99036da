package scull.ir.batch;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;

import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import scull.ir.batch.Content.Positions;
import scull.ir.batch.Content.Values;
import scull.ir.batch.Site.Algebra;
import scull.ir.op.Fill;

/** Ops that measure a tensor, or make one of a given shape. */
final class CreationRules {
  private static final String INPUT = "Input";
  private static final String SHAPE = "shape";

  private CreationRules() {}

  static void addTo(Rules rules) {
    rules.add(
        SHAPE,
        site -> {
          Fact x = site.like(INPUT);
          site.out(
              OUT,
              List.of(Extent.of(x.rank())),
              Content.numbers(Lists.transform(x.shape(), Extent::plain)));
        });
    rules.add("size", site -> site.out(OUT, List.of(), product(site.like(INPUT).shape())));
    rules.add("fill_constant", CreationRules::fillConstant);
    rules.add(
        "fill_any_like fill_zeros_like",
        site -> fill(site, site.like(X).shape(), site.op.number("value", 0)));
    rules.add(
        "fill_constant_batch_size_like",
        site -> fill(site, withBatchOfInput(site), site.op.number("value", 0)));
    rules.add("uniform_random_batch_size_like", site -> site.out(OUT, withBatchOfInput(site)));
    rules.add("gaussian_random randint uniform_random", site -> site.out(OUT, statedShape(site)));
    rules.add("assign_value", CreationRules::assignValue);
    rules.add("range", CreationRules::range);
  }

  static Content product(List<Extent> numbers) {
    Extent product = Extent.ONE;
    for (Extent number : numbers) {
      product = ArithmeticRules.product(product, number).orElseThrow(() -> new Tie(Tie.SIZE));
    }
    return Content.numbers(List.of(product.plain()));
  }

  private static List<Extent> statedShape(Site site) {
    return site.numbers(SHAPE, "ShapeTensor", "ShapeTensorList");
  }

  private static void fillConstant(Site site) {
    List<Extent> shape = statedShape(site);
    if (!site.has("ValueTensor")) {
      fill(site, shape, new Fill(site.op).constant().orElse(Double.NaN));
      return;
    }
    site.is(Algebra.SUM);
    Fact value = site.any("ValueTensor");
    Tie.unless(!value.hasBatch(), Tie.ACROSS);
    site.out(
        OUT,
        Lists.transform(shape, Extent::repeated),
        shape.stream().allMatch(extent -> extent.is(1))
            ? value.content()
            : value.content().moved());
  }

  private static void fill(Site site, List<Extent> shape, double value) {
    Content content = value == 0 ? Values.ZEROS : Values.ANY;
    if (site.givesWholeNumbers(OUT) && value == (long) value) {
      Size elements = Extent.product(shape);
      if (shape.stream().allMatch(Extent::isKnown)
          && elements.factor() > 0
          && elements.factor() <= Content.MOST_NUMBERS) {
        content =
            Content.numbers(Collections.nCopies((int) elements.factor(), Extent.of((long) value)));
      }
    }
    site.out(OUT, Lists.transform(shape, Extent::repeated), content);
  }

  private static List<Extent> withBatchOfInput(Site site) {
    List<Extent> shape = new ArrayList<>(site.numbers(SHAPE));
    long from = site.constant("input_dim_idx", 0);
    long to = site.constant("output_dim_idx", 0);
    Tie.unless(0 <= to && to < shape.size(), Tie.UNKNOWN);
    Extent extent = site.like(INPUT).extent(from).plain();
    // Of sequences, fill_constant_batch_size_like takes their number, and not that of the steps.
    boolean countsSequences =
        from == 0
            && site.op.type().startsWith("fill")
            && site.op
                .firstInput(INPUT)
                .flatMap(site::type)
                .filter(type -> type.lodLevel() > 0)
                .isPresent();
    shape.set((int) to, countsSequences ? SequenceRules.sequences(site, extent) : extent);
    return shape;
  }

  private static void assignValue(Site site) {
    List<Extent> values =
        Stream.of("int32_values", "int64_values")
            .flatMap(name -> site.op.integers(name).stream())
            .limit(Content.MOST_NUMBERS + 1)
            .map(Extent::of)
            .toList();
    site.out(OUT, site.numbers(SHAPE), values.isEmpty() ? Values.ANY : Content.numbers(values));
  }

  private static void range(Site site) {
    Extent start = single(site, "Start");
    Extent end = single(site, "End");
    Extent step = single(site, "Step");
    Tie.unless(!start.varies() && !step.varies(), Tie.SIZE);
    if (end.isPadded() && step.is(1)) {
      site.out(OUT, List.of(start.is(0) ? end : end.workedAlong()));
      return;
    }
    Optional<Extent> length = ArithmeticRules.quotient(end, step).filter(unused -> start.is(0));
    if (!end.varies()) {
      site.out(OUT, List.of(length.orElseGet(() -> site.declared(OUT).extent(0))));
      return;
    }
    Tie.unless(Count.SAMPLES.equals(end.count()) && length.isPresent(), Tie.SIZE);
    site.out(OUT, List.of(length.orElseThrow()), new Positions(end.size(), false));
  }

  private static Extent single(Site site, String slot) {
    List<Extent> numbers = site.numbers(slot, slot);
    Tie.unless(numbers.size() == 1, Tie.UNKNOWN);
    return numbers.get(0);
  }
}
