package scull.ir.batch;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.IntStream;
import scull.ir.batch.Content.Numbers;
import scull.ir.batch.Content.Values;
import scull.ir.batch.Site.Algebra;

/** Ops that take axes away. Only a sum or a mean may take the batch's. */
final class ReductionRules {
  private static final String DIM = "dim";
  private static final String AXIS = "axis";
  private static final String KEEP_DIM = "keep_dim";
  private static final String REDUCTION = "reduction";

  private ReductionRules() {}

  static void addTo(Rules rules) {
    rules.add("reduce_sum", site -> linear(site, Total.Weight.NONE));
    rules.add("reduce_mean", site -> linear(site, Total.Weight.ELEMENTS));
    rules.add(
        "mean",
        site -> {
          site.is(Algebra.SUM);
          whole(site, site.in(X).shape(), OUT, Total.Weight.ELEMENTS);
        });
    rules.add(
        "l1_norm squared_l2_norm", site -> whole(site, site.in(X).shape(), OUT, Total.Weight.NONE));
    rules.add(
        "frobenius_norm reduce_all reduce_amax reduce_amin reduce_any reduce_max reduce_min",
        site -> other(site, site.in(X), DIM, KEEP_DIM));
    rules.add("reduce_prod", ReductionRules::product);
    rules.add("arg_max arg_min", site -> other(site, site.in(X), AXIS, "keepdims"));
    rules.add(
        "kthvalue logsumexp mode nanmedian p_norm",
        site -> other(site, site.in(X), AXIS, "keepdim"));
    rules.add("kldiv_loss", ReductionRules::divergence);
    rules.add("nll_loss", ReductionRules::likelihood);
  }

  static List<Extent> without(List<Extent> shape, Set<Integer> axes, boolean keepsAxes) {
    List<Extent> result = new ArrayList<>();
    for (int axis = 0; axis < shape.size(); axis++) {
      if (keepsAxes || !axes.contains(axis)) {
        result.add(axes.contains(axis) ? Extent.ONE : shape.get(axis));
      }
    }
    return result;
  }

  private static void linear(Site site, Total.Weight weight) {
    site.is(Algebra.SUM);
    Fact x = site.in(X);
    Set<Integer> axes = axes(site, x, DIM);
    List<Extent> shape = without(x.shape(), axes, site.op.flag(KEEP_DIM));
    for (int axis : axes) {
      Extent extent = x.extent(axis);
      if (extent.isBatch()) {
        Tie.unless(shape.stream().noneMatch(Extent::isPadded), Tie.PADDING);
        site.reduces(OUT, extent, weight, counted(site, weight));
      } else if (extent.isPadded()) {
        Tie.unless(weight == Total.Weight.NONE && x.content().isZeroPadded(), Tie.PADDING);
      }
    }
    site.out(OUT, shape, x.content().isZeroPadded() ? x.content().moved() : Values.ANY);
  }

  private static void whole(Site site, List<Extent> shape, String output, Total.Weight weight) {
    Tie.unless(shape.stream().noneMatch(Extent::isPadded), Tie.PADDING);
    int axis = Fact.batchAxis(shape);
    if (axis != Fact.NO_AXIS) {
      site.reduces(output, shape.get(axis), weight, counted(site, weight));
    }
    site.out(output, List.of());
  }

  private static String counted(Site site, Total.Weight weight) {
    return switch (weight) {
      case NONE -> "";
      case ELEMENTS -> site.op.input(X).get(0);
      case DIVISOR -> site.op.firstOutput("Total_weight").orElseThrow(() -> new Tie(Tie.UNKNOWN));
    };
  }

  private static void product(Site site) {
    Fact x = site.any(X);
    if (x.content() instanceof Numbers numbers && x.rank() == 1) {
      site.out(
          OUT,
          without(x.shape(), Set.of(0), site.op.flag(KEEP_DIM)),
          CreationRules.product(numbers.elements()));
    } else {
      other(site, Site.ordinary(x), DIM, KEEP_DIM);
    }
  }

  private static void other(Site site, Fact x, String attribute, String keeps) {
    Set<Integer> axes = axes(site, x, attribute);
    Tie.unless(!axes.contains(Fact.batchAxis(x.shape())), Tie.REDUCES);
    List<Extent> shape = without(AxisRules.workedAlong(x, axes), axes, site.op.flag(keeps));
    site.out(OUT, shape);
    site.out("Indices", shape);
  }

  private static Set<Integer> axes(Site site, Fact x, String attribute) {
    return site.op.attribute(attribute).isPresent()
        ? AxisRules.axes(site, x, attribute)
        : new TreeSet<>(IntStream.range(0, x.rank()).boxed().toList());
  }

  private static void divergence(Site site) {
    List<Extent> shape = ElementRules.broadcast(List.of(site.in(X), site.in("Target")));
    String output = "Loss";
    switch (site.op.text(REDUCTION)) {
      case "none" -> site.out(output, shape);
      case "sum" -> whole(site, shape, output, Total.Weight.NONE);
      case "mean" -> whole(site, shape, output, Total.Weight.ELEMENTS);
      case "batchmean" ->
          whole(
              site,
              shape,
              output,
              Fact.batchAxis(shape) == 0 ? Total.Weight.ELEMENTS : Total.Weight.NONE);
      default -> throw new Tie(Tie.UNKNOWN);
    }
  }

  private static void likelihood(Site site) {
    Fact x = site.in(X);
    Set<Integer> classes = Set.of(x.axis(1));
    List<Extent> shape =
        ElementRules.broadcast(
            without(AxisRules.workedAlong(x, classes), classes, false),
            site.in("Label").shape(),
            0);
    switch (site.op.text(REDUCTION)) {
      case "none" -> site.out(OUT, shape);
      case "sum" -> whole(site, shape, OUT, Total.Weight.NONE);
      case "mean" -> whole(site, shape, OUT, Total.Weight.DIVISOR);
      default -> throw new Tie(Tie.UNKNOWN);
    }
  }
}
