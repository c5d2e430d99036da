package scull.verify.symbolic;

import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * One side of a comparison: the input, or all roles of the job. It recalls what made each value.
 */
public final class Side {
  /** The op that first gave a value, and the variable that it went to. */
  public record Origin(Site site, String name) {}

  /** Shared by a side's machines, since one stage may merge the rows that another pushes. */
  final Map<Term, Term> distinctIds = new HashMap<>();

  private final Terms terms;
  private final Predicate<String> isUsersName;
  private @Nullable Origin[] originsById = new Origin[0];
  private final Map<Term, Site> effects = new LinkedHashMap<>();

  /**
   * @param isUsersName whether the input has such a variable; no other name carries meaning
   */
  public Side(Terms terms, Predicate<String> isUsersName) {
    this.terms = terms;
    this.isUsersName = isUsersName;
  }

  public Terms terms() {
    return terms;
  }

  public boolean isUsersName(String name) {
    return isUsersName.test(name);
  }

  /** Another side, whose values can be compared with this one's. */
  public Side opposite() {
    return new Side(terms, isUsersName);
  }

  public Optional<Origin> origin(Term term) {
    return Optional.ofNullable(term.id < originsById.length ? originsById[term.id] : null);
  }

  /** The runs of ops that may do more than write their outputs. */
  public Map<Term, Site> effects() {
    return Collections.unmodifiableMap(effects);
  }

  void made(Term term, Site site, String name) {
    if (term.kind() != Term.Kind.STORED && term.kind() != Term.Kind.FED) {
      if (term.id >= originsById.length) {
        originsById = Arrays.copyOf(originsById, 2 * term.id + 1);
      }
      if (originsById[term.id] == null) {
        originsById[term.id] = new Origin(site, name);
      }
    }
  }

  /** Takes back an effect that has turned out to be needed. */
  void explained(Term call) {
    effects.remove(call);
  }

  void ran(Term call, Site site) {
    effects.putIfAbsent(call, site);
    made(call, site, "");
  }
}
