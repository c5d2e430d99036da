package scull.verify.symbolic;

import static java.util.stream.Collectors.joining;

import com.google.common.collect.ImmutableMultiset;
import com.google.common.collect.Multisets;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.function.UnaryOperator;
import scull.ir.op.Slots;
import scull.ir.spelling.Decimals;

/** A number times some values that are not known, such as a rate or the factor of a gradient. */
public record Product(double number, ImmutableMultiset<Term> unknowns) {
  public static final Product ONE = of(1);

  /** Rates pass through float32, and through several products. */
  private static final double TOLERANCE = 1e-5;

  /** A larger product keeps the rest as unknowns, so that repeated squaring stays cheap. */
  private static final int MOST_FACTORS = 256;

  public static Product of(double number) {
    return new Product(number, ImmutableMultiset.of());
  }

  public static Product of(Term unknown) {
    return new Product(1, ImmutableMultiset.of(unknown));
  }

  /**
   * Takes a term apart.
   *
   * @param settled what a stored variable holds at every step; any other term as it is
   */
  public static Product of(Term term, Terms terms, UnaryOperator<Term> settled) {
    double number = 1;
    ImmutableMultiset.Builder<Term> unknowns = ImmutableMultiset.builder();
    Deque<Term> pending = new ArrayDeque<>(List.of(term));
    for (int seen = 0; !pending.isEmpty(); seen++) {
      Term next = settled.apply(pending.pop().flat()).flat();
      if (seen > MOST_FACTORS) {
        unknowns.add(next);
      } else if (next.constant().isPresent()) {
        number *= next.constant().getAsDouble();
      } else if (next.isBinary("elementwise_mul")) {
        pending.push(next.y());
        pending.push(next.x());
      } else if (next.isUnary("scale") && next.op().number("bias", 0) == 0) {
        number *= next.op().number("scale", 1);
        pending.push(next.x());
      } else if (next.isUnary("cast")) {
        pending.push(next.x());
      } else if (sparesCounts(next)) {
        pending.push(next.inputs(Slots.X).get(1));
      } else {
        boolean isBatchSize =
            Lookups.leadingExtents(next)
                .filter(of -> of.getKey().kind() == Term.Kind.FED && of.getValue() == 1)
                .isPresent();
        unknowns.add(isBatchSize ? terms.batchSize() : next);
      }
    }
    return new Product(number, unknowns.build());
  }

  /** A factor for each column, which is 1 for the show and click counts. */
  private static boolean sparesCounts(Term term) {
    List<Term> parts = term.inputs(Slots.X);
    return term.is("concat")
        && parts.size() == 2
        && parts.get(0).isConstant(1)
        && parts.get(0).op().integers("shape").equals(List.of(2L));
  }

  public static boolean close(double a, double b) {
    return a == b || Math.abs(a - b) <= TOLERANCE * Math.min(Math.abs(a), Math.abs(b));
  }

  public Product times(Product other) {
    return new Product(
        number * other.number, ImmutableMultiset.copyOf(Multisets.sum(unknowns, other.unknowns)));
  }

  public boolean isNumber() {
    return unknowns.isEmpty();
  }

  public boolean matches(Product other) {
    return close(number, other.number) && (number == 0 || unknowns.equals(other.unknowns));
  }

  public String describe() {
    return Decimals.of((float) number)
        + unknowns.stream().map(term -> " times " + Divergence.describe(term)).collect(joining());
  }
}
