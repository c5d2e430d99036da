package scull.verify.tables;

import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/** The values from outside that the ops around one table's stored rows work on. */
final class RowSymbols {
  private final Terms terms;
  private final String table;
  private final Map<Term, Integer> updated = new HashMap<>();
  private final Map<Term, Integer> borrowed = new HashMap<>();
  private final Map<Term, Integer> probes = new HashMap<>();

  RowSymbols(Terms terms, String table) {
    this.terms = terms;
    this.table = table;
  }

  static Term pusher(Terms terms) {
    return terms.symbol("this trainer's place among those that push");
  }

  Term pusher() {
    return pusher(terms);
  }

  static Term pushers(Terms terms) {
    return terms.symbol("the number of trainers that push");
  }

  Term pushers() {
    return pushers(terms);
  }

  /** The stored rows of some keys when the step starts. */
  Term pulled(Term keys) {
    return terms.symbol(pulledWords(), keys);
  }

  /** The same, while the step waits for its new rows. */
  Term polled(Term keys) {
    return terms.symbol(polledWords(), keys);
  }

  Optional<Term> keysOfPulled(Term term) {
    return keysOf(term, pulledWords());
  }

  Optional<Term> keysOfPolled(Term term) {
    return keysOf(term, polledWords());
  }

  /** What the optimizer makes of the weights, which are part 0, or of a state. */
  Term updated(int part) {
    Term term = terms.symbol("part " + part + " of the updated rows of " + table);
    updated.put(term, part);
    return term;
  }

  Optional<Integer> updatedPart(Term term) {
    return Optional.ofNullable(updated.get(term));
  }

  /** A part of the rows of some keys, as the trainer keeps it: whole, and up to date. */
  Term borrowed(int part, Term keys) {
    Term term = terms.symbol("part " + part + " of the kept rows of " + table + " for", keys);
    borrowed.put(term, part);
    return term;
  }

  Optional<Integer> borrowedPart(Term term) {
    return Optional.ofNullable(borrowed.get(term));
  }

  /** A probe when the step starts. */
  Term probe(int part) {
    Term term = terms.symbol("probe " + part + " of " + table);
    probes.put(term, part);
    return term;
  }

  Optional<Integer> probedPart(Term term) {
    return Optional.ofNullable(probes.get(term));
  }

  Term advanced(int part) {
    return terms.symbol("a step without a gradient on", probe(part));
  }

  private String pulledWords() {
    return "the stored rows of " + table + " for";
  }

  private String polledWords() {
    return "the stored rows of " + table + ", a while later, for";
  }

  private static Optional<Term> keysOf(Term term, String words) {
    return term.kind() == Term.Kind.SYMBOL && term.detail().equals(words)
        ? Optional.of(term.argument(0))
        : Optional.empty();
  }
}
