package scull.verify.symbolic;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.op.IdGuard;
import scull.ir.op.OpTraits;
import scull.ir.op.Slots;

/**
 * Follows the ops with which one role stops at an id outside a table. A guard that no pull needs
 * would stop a sound step, so until one does, it counts as an effect that the input lacks.
 */
public final class Guards {
  private final Side side;
  private final Set<Term> passed = new HashSet<>();
  private final Map<Term, Boolean> fed = new HashMap<>();

  Guards(Side side) {
    this.side = side;
  }

  boolean runs(Machine machine, Site site) {
    Optional<IdGuard> guard =
        IdGuard.of(site.op()).filter(found -> !side.isUsersName(found.op().outputNames().get(0)));
    if (guard.isEmpty()) {
      return false;
    }
    Term ids = machine.read(site, guard.get().ids());
    Term check = ofLargeTable(ids).orElseGet(() -> check(ids, guard.get().bound()));
    passed.add(check);
    side.ran(check, site);
    return true;
  }

  /** What is wrong with a pull of these ids from a bounded table, if anything. */
  public Optional<String> faultOfPull(String name, Term ids, String table, long rows) {
    Term check = check(ids, rows);
    if (passed.contains(check)) {
      side.explained(check);
      return Optional.empty();
    }
    return isFed(ids)
        ? Optional.empty()
        : Optional.of(
            "\""
                + name
                + "\" holds computed ids, and nothing stops one outside the "
                + rows
                + " rows of \""
                + table
                + "\"");
  }

  private Term check(Term ids, long bound) {
    return side.terms().symbol("a check that ids are below " + bound, ids.flat());
  }

  /** {@code min(ids, ids * (ids >= bound))} is 0 within the bound, and the id itself outside. */
  private Optional<Term> ofLargeTable(Term term) {
    if (!term.isBinary("elementwise_min")
        || !term.y().isBinary("elementwise_mul")
        || !term.y().y().isUnary("cast")) {
      return Optional.empty();
    }
    Term ids = term.x();
    Term beyond = term.y().y().x();
    return beyond.isBinary("greater_equal")
            && beyond.x().equals(ids)
            && term.y().x().equals(ids)
            && beyond.y().constant().isPresent()
        ? Optional.of(check(ids, (long) beyond.y().constant().getAsDouble()))
        : Optional.empty();
  }

  /** Whether every value is one of a feed's, which the reader checks. */
  private boolean isFed(Term ids) {
    Term flat = ids.flat();
    Boolean known = fed.get(flat);
    if (known == null) {
      List<Term> sources = flat.inputs(Slots.X);
      known =
          flat.kind() == Term.Kind.FED
              || Joined.lists(flat)
                  .filter(lists -> lists.stream().allMatch(this::isFed))
                  .isPresent()
              || ((OpTraits.has(flat.op(), OpTraits.Trait.REARRANGES) || flat.is("unique"))
                  && !sources.isEmpty()
                  && sources.stream().allMatch(this::isFed));
      fed.put(flat, known);
    }
    return known;
  }
}
