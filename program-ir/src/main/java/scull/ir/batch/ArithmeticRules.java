package scull.ir.batch;

import static scull.ir.op.Slots.OUT;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.IntStream;
import scull.ir.batch.Content.Numbers;
import scull.ir.batch.Content.Positions;
import scull.ir.batch.Content.Values;
import scull.ir.batch.Site.Algebra;

/** Arithmetic, which also works on the batch's size and on positions in it. */
final class ArithmeticRules {
  private enum Operation {
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE
  }

  private ArithmeticRules() {}

  static void addTo(Rules rules) {
    rules.add("elementwise_add grad_add", site -> binary(site, Algebra.SUM, Operation.ADD));
    rules.add("elementwise_sub", site -> binary(site, Algebra.SUM, Operation.SUBTRACT));
    rules.add("elementwise_mul", site -> binary(site, Algebra.PRODUCT, Operation.MULTIPLY));
    rules.add("elementwise_div", site -> binary(site, Algebra.QUOTIENT, Operation.DIVIDE));
    rules.add("elementwise_floordiv", site -> binary(site, Algebra.FUNCTION, Operation.DIVIDE));
    rules.add("scale", ArithmeticRules::scale);
    rules.add("cast", ArithmeticRules::cast);
    rules.add("assign rnn_memory_helper share_data", site -> copy(site, X));
    rules.add("print", site -> copy(site, "In"));
  }

  private static void copy(Site site, String slot) {
    site.is(Algebra.SUM);
    Fact x = site.entries(slot);
    site.out(OUT, x.shape(), x.content());
  }

  private static void cast(Site site) {
    Fact x = site.any(X);
    boolean isReal =
        site.op
            .firstOutput(OUT)
            .flatMap(site::type)
            .filter(type -> type.dataType().name().contains("FLOAT"))
            .isPresent();
    site.is(isReal ? Algebra.SUM : Algebra.FUNCTION);
    // Anything else is a truth value, or too narrow for a size.
    boolean keepsNumbers = isReal || site.givesWholeNumbers(OUT);
    site.out(OUT, x.shape(), keepsNumbers ? x.content() : Site.ordinary(x).content().moved());
  }

  private static void scale(Site site) {
    Fact x = site.any(X);
    double factor = site.op.number("scale", 1);
    boolean biasFirst =
        site.op.attribute("bias_after_scale").isPresent() && !site.op.flag("bias_after_scale");
    double bias = site.op.number("bias", 0) * (biasFirst ? factor : 1);
    if (site.has("ScaleTensor")) {
      Tie.unless(!site.in("ScaleTensor").varies(), Tie.UNKNOWN);
      site.is(site.op.number("bias", 0) == 0 ? Algebra.PRODUCT : Algebra.FUNCTION);
      site.out(OUT, Site.ordinary(x).shape());
      return;
    }
    site.is(bias == 0 ? Algebra.SUM : Algebra.SUM_WITH_CONSTANT);
    Content content;
    if (site.givesWholeNumbers(OUT) && factor == (long) factor && bias == (long) bias) {
      content = apply(site, Operation.MULTIPLY, x.content(), number((long) factor));
      content = apply(site, Operation.ADD, content, number((long) bias));
    } else {
      boolean keepsZeros = Site.ordinary(x).content().isZeroPadded() && bias == 0;
      content = keepsZeros ? x.content().moved() : Values.ANY;
    }
    site.out(OUT, x.shape(), content);
  }

  private static void binary(Site site, Algebra algebra, Operation operation) {
    Fact x = site.any(X);
    Fact y = site.any(Y);
    boolean isWhole = site.givesWholeNumbers(OUT);
    site.is(isWhole && operation == Operation.DIVIDE ? Algebra.FUNCTION : algebra);
    if (!isWhole) {
      Site.ordinary(x);
      Site.ordinary(y);
    }
    List<Extent> shape = ElementRules.broadcast(x.shape(), y.shape(), site.op.integer("axis", -1));
    boolean isList = shape.size() <= 1 && isWhole;
    site.out(OUT, shape, apply(site, operation, operand(x, y, isList), operand(y, x, isList)));
  }

  /** Numbers are followed one by one only where they line up as lists. */
  private static Content operand(Fact fact, Fact other, boolean isList) {
    return fact.content() instanceof Numbers && !isList && !(other.content() instanceof Positions)
        ? fact.content().moved()
        : fact.content();
  }

  private static Content apply(Site site, Operation operation, Content x, Content y) {
    if (x instanceof Positions positions) {
      return moved(positions, operation, y);
    }
    if (y instanceof Positions positions) {
      Tie.unless(operation == Operation.ADD || operation == Operation.MULTIPLY, Tie.PLACE);
      return moved(positions, operation, x);
    }
    if (x instanceof Numbers left && y instanceof Numbers right) {
      List<Extent> a = left.elements();
      List<Extent> b = right.elements();
      Tie.unless(!a.isEmpty() && !b.isEmpty(), Tie.UNKNOWN);
      return Content.numbers(
          IntStream.range(0, Math.max(a.size(), b.size()))
              .mapToObj(i -> apply(site, operation, a.get(i % a.size()), b.get(i % b.size())))
              .toList());
    }
    Tie.unless(!x.varies() && !y.varies(), Tie.SIZE);
    return switch (operation) {
      case ADD, SUBTRACT ->
          x.isZeroPadded() && y.isZeroPadded() ? (x.isZero() ? y : x).moved() : Values.ANY;
      case MULTIPLY ->
          x.isZero() || y.isZero()
              ? Values.ZEROS
              : x.isZeroPadded() || y.isZeroPadded() ? Values.ZERO_PADDED : Values.ANY;
      case DIVIDE -> x.isZeroPadded() ? x.moved() : Values.ANY;
    };
  }

  /** In {@code arange(n) * steps + last}, the offset is taken to stay within the sample's steps. */
  private static Content moved(Positions positions, Operation operation, Content by) {
    Tie.unless(!by.varies() && !positions.firstColumn(), Tie.PLACE);
    if (operation == Operation.MULTIPLY
        && by instanceof Numbers numbers
        && numbers.elements().size() == 1) {
      return new Positions(positions.stride().times(numbers.elements().get(0).size()), false);
    }
    boolean shifts = operation == Operation.ADD || operation == Operation.SUBTRACT;
    Tie.unless(shifts && (by.isZero() || !positions.stride().is(1)), Tie.PLACE);
    return positions;
  }

  private static Extent apply(Site site, Operation operation, Extent x, Extent y) {
    Optional<Extent> result =
        switch (operation) {
          case ADD -> sum(x, y);
          case SUBTRACT -> product(y, Extent.of(-1)).flatMap(negative -> sum(x, negative));
          case MULTIPLY -> product(x, y);
          case DIVIDE -> quotient(x, y);
        };
    Tie.unless(result.isPresent() || (!x.varies() && !y.varies()), Tie.SIZE);
    return result.orElseGet(site::unknown);
  }

  static Optional<Extent> sum(Extent x, Extent y) {
    if (x.is(0) || y.is(0)) {
      return Optional.of(x.is(0) ? y : x);
    }
    return x.isPadded() || y.isPadded() || !Objects.equals(x.count(), y.count())
        ? Optional.empty()
        : x.size().plus(y.size()).map(size -> x.withSizes(Size.ONE, size));
  }

  static Optional<Extent> product(Extent x, Extent y) {
    if (x.is(1) || y.is(1)) {
      return Optional.of(x.is(1) ? y : x);
    }
    return x.isPadded() || y.isPadded() || (x.isBatch() && y.isBatch())
        ? Optional.empty()
        : Optional.of((x.isBatch() ? x : y).withSizes(Size.ONE, x.size().times(y.size())));
  }

  static Optional<Extent> quotient(Extent x, Extent y) {
    if (x.isPadded() || y.isPadded() || (y.count() != null && !y.count().equals(x.count()))) {
      return Optional.empty();
    }
    return x.size()
        .over(y.size())
        .map(size -> y.isBatch() ? Extent.of(size) : x.withSizes(Size.ONE, size));
  }

  private static Content number(long value) {
    return Content.numbers(List.of(Extent.of(value)));
  }
}
