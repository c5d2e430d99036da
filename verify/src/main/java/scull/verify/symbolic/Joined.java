package scull.verify.symbolic;

import java.util.List;
import java.util.Optional;

/** Values that stand for several lists, one after the other: of ids, or of their rows. */
public final class Joined {
  private static final String WORDS = "one list, joined from";

  private Joined() {}

  public static Term of(Terms terms, List<Term> lists) {
    return terms.symbol(WORDS, lists.toArray(Term[]::new));
  }

  /** Empty if it is no such value. */
  public static Optional<List<Term>> lists(Term term) {
    Term flat = term.flat();
    return flat.kind() == Term.Kind.SYMBOL && flat.detail().equals(WORDS)
        ? Optional.of(flat.arguments())
        : Optional.empty();
  }

  /** Any other value is its own only list. */
  public static List<Term> parts(Term term) {
    return lists(term).orElse(List.of(term));
  }

  /** Whether both are joined, from as many lists. */
  public static boolean pair(Term ids, Term rows) {
    return lists(ids).isPresent() && lists(ids).map(List::size).equals(lists(rows).map(List::size));
  }
}
