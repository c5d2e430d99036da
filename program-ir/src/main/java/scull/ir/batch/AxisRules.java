package scull.ir.batch;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Ops that relate the elements along some axes, and keep those along all others apart. */
final class AxisRules {
  private static final String AXIS = "axis";
  private static final String INPUT = "Input";

  private AxisRules() {}

  static void addTo(Rules rules) {
    rules.add(
        "argsort cummax cummin cumsum flip gumbel_softmax log_softmax logcumsumexp reverse roll softmax",
        site -> along(site, AXIS));
    rules.add("cumprod", site -> along(site, "dim"));
    rules.add("label_smooth", site -> along(site, AXIS));
    rules.add("norm", site -> site.out(OUT, workedAlong(site, site.in(X), AXIS)));
    rules.add("top_k top_k_v2", AxisRules::topK);
    rules.add(
        "tril_triu",
        site -> {
          Fact x = site.in(X);
          site.out(OUT, workedAlong(x, List.of(x.axis(-2), x.axis(-1))));
        });
    rules.add("renorm", AxisRules::renorm);
    rules.add("diagonal trace", AxisRules::diagonal);
    rules.add("diag_embed", AxisRules::diagEmbed);
    rules.add("pad", AxisRules::pad);
    rules.add("cross", AxisRules::cross);
    rules.add("softmax_with_cross_entropy", AxisRules::softmaxLoss);
    rules.add("bpr_loss cross_entropy cross_entropy2", site -> classLoss(site, site.in(X), Y));
  }

  /** The axes that an attribute names: the last if it is absent, and all if it is empty. */
  static Set<Integer> axes(Site site, Fact x, String attribute) {
    List<Long> stated =
        site.op.attribute(attribute).isPresent() ? site.constants(attribute) : List.of(-1L);
    Set<Integer> axes = new TreeSet<>();
    if (stated.isEmpty()
        || x.rank() == 0
        || Stream.of("flatten", "asvector", "reduce_all").anyMatch(site.op::flag)) {
      IntStream.range(0, x.rank()).forEach(axes::add);
    } else {
      stated.forEach(axis -> axes.add(x.axis(axis)));
    }
    return axes;
  }

  static List<Extent> workedAlong(Fact x, Iterable<Integer> axes) {
    List<Extent> shape = x.extents();
    axes.forEach(axis -> shape.set(axis, shape.get(axis).workedAlong()));
    return shape;
  }

  /** The shape, when an op works along every axis from {@code first} on. */
  static List<Extent> workedAlongFrom(Fact x, long first) {
    Tie.unless(0 <= first && first <= x.rank(), Tie.UNKNOWN);
    return workedAlong(x, IntStream.range((int) first, x.rank()).boxed().toList());
  }

  private static List<Extent> workedAlong(Site site, Fact x, String attribute) {
    return workedAlong(x, axes(site, x, attribute));
  }

  private static void along(Site site, String attribute) {
    List<Extent> shape = workedAlong(site, site.in(site.has(X) ? X : "x"), attribute);
    List<Extent> result =
        site.op.flag("flatten") ? List.of(Extent.of(Extent.product(shape))) : shape;
    site.op.outputs().forEach(slot -> site.out(slot.name(), result));
  }

  private static void topK(Site site) {
    Fact x = site.in(X);
    int axis = x.axis(site.constant(AXIS, -1));
    List<Extent> shape = workedAlong(x, List.of(axis));
    List<Extent> k = site.numbers("k", "K");
    Tie.unless(k.size() == 1 && !k.get(0).varies(), Tie.SIZE);
    shape.set(axis, k.get(0));
    site.out(OUT, shape);
    site.out("Indices", shape);
  }

  /** It takes one norm for each entry along its axis, over all the others. */
  private static void renorm(Site site) {
    Fact x = site.in(X);
    int kept = x.axis(site.constant(AXIS, -1));
    site.out(
        OUT,
        workedAlong(x, IntStream.range(0, x.rank()).filter(axis -> axis != kept).boxed().toList()));
  }

  private static void diagonal(Site site) {
    Fact x = site.in(INPUT);
    Set<Integer> axes =
        new TreeSet<>(
            List.of(x.axis(site.constant("axis1", 0)), x.axis(site.constant("axis2", 1))));
    List<Extent> shape = ReductionRules.without(workedAlong(x, axes), axes, false);
    if (site.op.type().equals("diagonal")) {
      shape.add(site.declared(OUT).extent(-1));
    }
    site.out(OUT, shape);
  }

  private static void diagEmbed(Site site) {
    Fact x = site.in(INPUT);
    Tie.unless(site.constant("dim1", -2) == -2 && site.constant("dim2", -1) == -1, Tie.UNKNOWN);
    List<Extent> shape = workedAlongFrom(x, x.rank() - 1);
    Extent side = site.constant("offset", 0) == 0 ? x.extent(-1).plain() : site.unknown();
    shape.set(x.rank() - 1, side);
    shape.add(side);
    site.out(OUT, shape);
  }

  private static void pad(Site site) {
    Fact x = site.in(X);
    List<Long> paddings = site.constants("paddings");
    Tie.unless(paddings.size() == 2 * x.rank(), Tie.UNKNOWN);
    List<Extent> shape = x.extents();
    for (int axis = 0; axis < x.rank(); axis++) {
      long before = paddings.get(2 * axis);
      long after = paddings.get(2 * axis + 1);
      if (before != 0 || after != 0) {
        shape.set(
            axis,
            ArithmeticRules.sum(shape.get(axis).workedAlong(), Extent.of(before + after))
                .orElseGet(site::unknown));
      }
    }
    site.out(OUT, shape);
  }

  private static void cross(Site site) {
    Fact x = site.in(X);
    List<Extent> shape = workedAlong(x, List.of(x.axis(site.constant("dim", x.rank()))));
    site.out(OUT, ElementRules.broadcast(shape, site.in(Y).shape(), -1));
  }

  private static void softmaxLoss(Site site) {
    Fact logits = site.in("Logits");
    site.out("Softmax", workedAlong(site, logits, AXIS));
    classLoss(site, logits, "Loss");
  }

  /** The labels have the scores' shape, but for the axis of the classes, which they may lack. */
  private static void classLoss(Site site, Fact scores, String output) {
    int axis = scores.axis(site.constant(AXIS, -1));
    List<Extent> shape = workedAlong(scores, List.of(axis));
    shape.set(axis, Extent.ONE);
    Fact label = site.in("Label");
    List<Extent> labels = label.extents();
    if (label.rank() == scores.rank() - 1) {
      labels.add(axis, Extent.ONE);
    } else {
      Tie.unless(label.rank() == scores.rank(), Tie.UNKNOWN);
      labels = workedAlong(label, List.of(axis));
      labels.set(axis, Extent.ONE);
    }
    site.out(output, ElementRules.broadcast(shape, labels, -1));
  }
}
