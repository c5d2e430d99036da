package scull.verify.step;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Lists;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.DoubleUnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import scull.ir.Op;
import scull.verify.symbolic.Product;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/**
 * Recognises rates and counters that a job works out from the number of steps taken, by computing
 * them at a sample of steps.
 */
public final class Clock {
  private static final ImmutableList<Double> SAMPLE =
      ImmutableList.of(0.0, 1.0, 2.0, 3.0, 7.0, 20.0, 100.0, 1001.0, 30_000.0);
  private static final double NEGLIGIBLE = 1e-12;

  private final Reference input;
  private final Terms terms;

  public Clock(Reference input) {
    this.input = input;
    this.terms = input.side().terms();
  }

  public Term ownSteps() {
    return terms.symbol("this role's step count");
  }

  public Term otherSteps() {
    return terms.symbol("the other trainers' step count");
  }

  /** Whether this is the role's step count plus {@code stride}. */
  public boolean advances(Term count, int stride) {
    return compute(count, 1) == 1 + stride && compute(count, 2) == 2 + stride;
  }

  /** The value that a job writes to a variable, as the input would call it. */
  public Term recognise(String name, Term value) {
    Optional<Formula> schedule = input.promises().schedules().get(name);
    boolean follows;
    if (schedule == null) {
      follows = input.counter(name).filter(count -> agree(value, count, List.of())).isPresent();
    } else {
      follows =
          schedule
              .map(formula -> agree(value, formula::at, formula.corners()))
              .orElseGet(() -> !Double.isNaN(compute(value, 1)));
    }
    return follows ? terms.stored(name) : value;
  }

  private boolean agree(Term value, DoubleUnaryOperator wanted, List<Double> corners) {
    return Stream.concat(
            SAMPLE.stream(), corners.stream().flatMap(at -> Stream.of(Math.max(0, at - 1), at)))
        .allMatch(
            step -> {
              double found = compute(value, step);
              double right = wanted.applyAsDouble(step);
              return Product.close(found, right)
                  || Math.abs(found - right) < NEGLIGIBLE
                  || Double.isInfinite(right)
                  || (step > 1 && Double.isNaN(right) && Double.isNaN(found));
            });
  }

  /** Not a number, if the value depends on anything but the step. */
  private double compute(Term value, double step) {
    double others = Math.floor(step / 3);
    Map<Term, Double> known =
        new HashMap<>(Map.of(ownSteps(), step - others, otherSteps(), others));
    Deque<Term> pending = new ArrayDeque<>(List.of(value));
    while (!pending.isEmpty()) {
      Term next = pending.getFirst();
      List<Term> operands =
          next.kind() == Term.Kind.RESULT ? next.argument(0).arguments() : List.of();
      List<Term> open = operands.stream().filter(each -> !known.containsKey(each)).toList();
      if (open.isEmpty()) {
        known.computeIfAbsent(
            pending.pop(),
            term ->
                apply(term, Lists.transform(operands, each -> requireNonNull(known.get(each)))));
        if (!known.containsKey(next)) {
          return Double.NaN;
        }
      }
      open.forEach(pending::push);
    }
    return requireNonNull(known.get(value));
  }

  /** Null for what is no arithmetic. A branch that is not taken may well give no number. */
  private static @Nullable Double apply(Term term, List<Double> operands) {
    if (operands.isEmpty()) {
      return term.constant().isPresent() ? term.constant().getAsDouble() : null;
    }
    double x = operands.get(0);
    double y = operands.size() > 1 ? operands.get(1) : Double.NaN;
    Op op = term.op();
    return switch (op.type()) {
      case "cast", "reshape2" -> x;
      case "scale" ->
          op.flag("bias_after_scale")
              ? x * op.number("scale", 1) + op.number("bias", 0)
              : (x + op.number("bias", 0)) * op.number("scale", 1);
      case "exp" -> Math.exp(x);
      case "log" -> Math.log(x);
      case "floor" -> Math.floor(x);
      case "cos" -> Math.cos(x);
      case "elementwise_add" -> x + y;
      case "elementwise_sub" -> x - y;
      case "elementwise_mul" -> x * y;
      case "elementwise_div" -> x / y;
      case "elementwise_pow" -> Math.pow(x, y);
      case "elementwise_min" -> Math.min(x, y);
      case "elementwise_max" -> Math.max(x, y);
      case "greater_equal" -> x >= y ? 1.0 : 0.0;
      case "where" -> operands.size() != 3 ? null : operands.get(x != 0 ? 1 : 2);
      default -> null;
    };
  }
}
