package scull.verify.symbolic;

import static java.util.stream.Collectors.joining;

import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import com.google.common.collect.Multiset;
import com.google.common.collect.Multisets;
import com.google.common.collect.Sets;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import scull.ir.Op;
import scull.ir.Value;
import scull.ir.diagnostic.Wording;
import scull.ir.spelling.Decimals;
import scull.ir.text.TextForm;

/**
 * The first place at which two computations part.
 *
 * @param inInput the nearest op on that side, if there is one
 */
public record Divergence(
    Term expected, Term actual, Optional<Side.Origin> inInput, Optional<Side.Origin> inJob) {

  /**
   * Follows two different terms down to their first difference.
   *
   * @param seen the pairs that earlier calls have followed
   * @return empty if an earlier call has led to the same place
   */
  public static Optional<Divergence> find(
      Term expected, Term actual, Side input, Side job, Set<List<Term>> seen) {
    Divergence at = new Divergence(expected, actual, input.origin(expected), job.origin(actual));
    while (seen.add(List.of(at.expected, at.actual))) {
      List<Term> next = at.cause();
      if (next.isEmpty()) {
        return Optional.of(at);
      }
      Divergence outer = at;
      at =
          new Divergence(
              next.get(0),
              next.get(1),
              input.origin(next.get(0)).or(outer::inInput),
              job.origin(next.get(1)).or(outer::inJob));
    }
    return Optional.empty();
  }

  /** The pair of arguments that explains the difference; empty if it arises here. */
  private List<Term> cause() {
    if (expected.kind() == Term.Kind.SUM && actual.kind() == Term.Kind.SUM) {
      Multiset<Term> wanted = Terms.addends(expected);
      Multiset<Term> found = Terms.addends(actual);
      Term missing = Iterables.getFirst(Multisets.difference(wanted, found).elementSet(), null);
      Term surplus = Iterables.getFirst(Multisets.difference(found, wanted).elementSet(), null);
      return missing == null || surplus == null ? List.of() : List.of(missing, surplus);
    }
    if (expected.kind() == actual.kind()
        && expected.detail().equals(actual.detail())
        && expected.arguments().size() == actual.arguments().size()) {
      for (int index = 0; index < expected.arguments().size(); index++) {
        if (!expected.argument(index).equals(actual.argument(index))) {
          return List.of(expected.argument(index), actual.argument(index));
        }
      }
    }
    return List.of();
  }

  /** Such as {@code scale with bias 1.0, where the input has scale with bias 0.0}. */
  public String contrast() {
    return describe(actual, expected) + ", where the input has " + describe(expected, actual);
  }

  private static String describe(Term term, Term other) {
    if (!(term.detail() instanceof Term.Call call)
        || !(other.detail() instanceof Term.Call rival)
        || !call.type().equals(rival.type())) {
      return describe(term);
    }
    List<String> changed =
        Sets.union(call.attributes().keySet(), rival.attributes().keySet()).stream()
            .filter(
                name -> !Objects.equals(call.attributes().get(name), rival.attributes().get(name)))
            .map(
                name ->
                    term.op().attribute(name).map(value -> spell(name, value)).orElse("no " + name))
            .toList();
    if (!changed.isEmpty()) {
      return call.type() + " with " + Wording.list(changed);
    }
    return call.type()
        + (call.draw().equals(rival.draw())
            ? call.arities().stream().map(Term.Arity::toString).collect(joining(", ", " of {", "}"))
            : " for " + call.draw());
  }

  private static String spell(String name, Value value) {
    String line = TextForm.print(Op.of("op").with(name, value)).strip();
    return line.substring(line.indexOf('{') + 1, line.length() - 1);
  }

  private static String addend(Term term) {
    if (term.isUnary("scale") && term.x().kind() == Term.Kind.STORED) {
      return "a weight decay (scale) of \"" + term.x().detail() + "\"";
    }
    return term.kind() == Term.Kind.SUM ? "another sum" : describe(term);
  }

  public static String describe(Term term) {
    return switch (term.kind()) {
      case STORED -> "the stored \"" + term.detail() + "\"";
      case FED -> "the fed \"" + term.detail() + "\"";
      case SYMBOL ->
          term.detail() + (term.arguments().size() == 1 ? " " + describe(term.argument(0)) : "");
      case CALL -> term.op().type();
      case RESULT ->
          (term.constant().isPresent()
                  ? "the constant " + Decimals.of(term.constant().getAsDouble())
                  : term.position() > 0 ? "result " + term.position() : "the result")
              + " of "
              + term.op().type();
      case SUM ->
          "the sum of " + Wording.list(Lists.transform(term.arguments(), Divergence::addend));
      case ROWS -> "a lookup with padding_idx " + term.detail();
      case VIEW -> "looked-up rows of shape " + term.detail();
      case SCATTER -> {
        Term.Scatter how = (Term.Scatter) term.detail();
        yield (how.sparse() ? "the sparse gradient" : "the gradient")
            + " of a lookup"
            + (how.dropped() < 0 ? "" : " without row " + how.dropped());
      }
      case PART -> "only " + term.detail();
      case SHARE -> "only trainer " + term.detail() + "'s share";
    };
  }
}
