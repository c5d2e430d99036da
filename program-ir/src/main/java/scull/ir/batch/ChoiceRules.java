package scull.ir.batch;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import scull.ir.batch.Content.Values;
import scull.ir.batch.Site.Algebra;

/** Ops that give one of several values, as branches and the arrays of loops do. */
final class ChoiceRules {
  private ChoiceRules() {}

  static void addTo(Rules rules) {
    rules.add("select_input", site -> oneOf(site, site.anyOf(X)));
    rules.add(
        "write_to_array",
        site -> {
          List<Fact> entries = new ArrayList<>(List.of(site.any(X)));
          site.op.firstOutput(OUT).flatMap(site::earlier).ifPresent(entries::add);
          oneOf(site, entries);
        });
    rules.add("read_from_array", site -> oneOf(site, List.of(site.entries(X))));
    rules.add(
        "lod_array_length",
        site -> {
          site.entries(X);
          site.is(Algebra.NONE);
          site.out(OUT, List.of(Extent.ONE));
        });
  }

  private static void oneOf(Site site, List<Fact> choices) {
    site.is(Algebra.SUM);
    Fact result = choices.get(0);
    for (Fact choice : choices) {
      result = either(result, choice, site.identity());
    }
    site.out(OUT, result.shape(), result.content());
  }

  /**
   * The shape and the content that hold whichever of the two a value is.
   *
   * @param origin names the lengths in which they differ
   */
  static Fact either(Fact one, Fact other, Object origin) {
    if (one.rank() != other.rank()) {
      // A single number may have an axis, or none.
      Tie.unless(
          Stream.of(one, other).flatMap(fact -> fact.shape().stream()).allMatch(each -> each.is(1)),
          Tie.UNKNOWN);
    }
    List<Extent> shape = one.extents();
    for (int axis = 0; axis < Math.min(one.rank(), other.rank()); axis++) {
      shape.set(axis, either(one.extent(axis), other.extent(axis), Size.unknown(origin, axis)));
    }
    Tie.unless(shape.stream().filter(Extent::isBatch).count() <= 1, Tie.PAIRS);
    boolean isSame = one.content().equals(other.content());
    if (!isSame) {
      Site.ordinary(one);
      Site.ordinary(other);
    }
    return new Fact(
        ImmutableList.copyOf(shape), isSame ? one.content() : Values.ANY, one.scaling());
  }

  private static Extent either(Extent one, Extent other, Size unknown) {
    if (one.hasLengthOf(other)) {
      return one.meet(other);
    }
    Tie.unless(!one.isPresumed() && !other.isPresumed(), Tie.STATED_SIZE);
    if (!one.varies() && !other.varies()) {
      return Extent.of(unknown);
    }
    // As when a loop starts from zeros with the batch's declared size.
    Extent fixed = one.varies() ? other : one;
    Tie.unless(
        (fixed.isRepeated() && !fixed.varies()) || (one.isInOrder() && other.isInOrder()),
        Tie.UNKNOWN);
    if (!fixed.varies()) {
      return one.varies() ? one : other;
    }
    return Count.SAMPLES.equals(one.count()) && Count.SAMPLES.equals(other.count())
        ? Extent.SAMPLES.withSizes(Size.ONE, unknown)
        : Extent.of(new Count(unknown, false, true, null));
  }
}
