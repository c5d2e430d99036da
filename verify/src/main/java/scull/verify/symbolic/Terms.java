package scull.verify.symbolic;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.LinkedHashMultiset;
import com.google.common.collect.Multiset;
import com.google.common.math.IntMath;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import scull.ir.Attribute;
import scull.ir.Op;
import scull.ir.Value;

/** Makes terms, each only once. All programs of one comparison share one of these. */
public final class Terms {
  private static final long PRIME = (1L << 61) - 1;
  private static final int RESULTS_KEPT_WITH_CALL = 6;

  private record Key(Term.Kind kind, Object detail, ImmutableList<Term> arguments) {}

  private final Map<Key, Term> known = new HashMap<>();
  private final Map<Term.Call, Term.Call> heads = new HashMap<>();
  private final Map<Term.Port, Term.Port> ports = new HashMap<>();
  private final Map<Map<String, Value>, Term.Settings> settings = new HashMap<>();
  private final IdentityHashMap<ImmutableList<Attribute>, Term.Settings> settingsOfOps =
      new IdentityHashMap<>();
  private final Map<Long, Term> sums = new HashMap<>();
  private final SplittableRandom weights = new SplittableRandom(0);
  private int count;

  public Term of(Term.Kind kind, Object detail, Term... arguments) {
    return of(kind, detail, ImmutableList.copyOf(arguments), null);
  }

  Term of(Term.Kind kind, Object detail, List<Term> arguments, @Nullable Op op) {
    Key key = new Key(kind, detail, ImmutableList.copyOf(arguments));
    Term term = known.get(key);
    if (term == null) {
      term = fresh(kind, detail, key.arguments(), op);
      known.put(key, term);
    }
    return term;
  }

  /** One run of an op. Like runs share their head, since a large model has so many. */
  Term call(Term.Call head, List<Term> arguments, Op op) {
    return of(Term.Kind.CALL, heads.computeIfAbsent(head, same -> same), arguments, op);
  }

  /** One output of a call. Its first few are kept with it, which spares most terms a look-up. */
  Term result(Term call, String slot, int index) {
    Term.Port port = ports.computeIfAbsent(new Term.Port(slot, index), same -> same);
    Term last = call;
    for (int seen = 0; seen < RESULTS_KEPT_WITH_CALL; seen++) {
      Term next = last.nextResult;
      if (next == null) {
        next = fresh(Term.Kind.RESULT, port, ImmutableList.of(call), call.op());
        last.nextResult = next;
      }
      if (next.detail().equals(port)) {
        return next;
      }
      last = next;
    }
    return of(Term.Kind.RESULT, port, ImmutableList.of(call), call.op());
  }

  private Term fresh(Term.Kind kind, Object detail, List<Term> arguments, @Nullable Op op) {
    return new Term(count++, weights.nextLong(1, PRIME), kind, detail, arguments, op);
  }

  /** The attributes that bear on an op's results. Many ops share one list of attributes. */
  Term.Settings settings(Op op) {
    return settingsOfOps.computeIfAbsent(
        op.attributes(), unused -> settings(Attributes.meaningful(op)));
  }

  Term.Settings settings(Map<String, Value> values) {
    return settings.computeIfAbsent(values, Term.Settings::new);
  }

  public Term stored(String name) {
    return of(Term.Kind.STORED, name);
  }

  public Term symbol(String words, Term... arguments) {
    return of(Term.Kind.SYMBOL, words, arguments);
  }

  /** What a variable holds if nothing has set it. */
  public Term unset() {
    return symbol("a value that nothing has set");
  }

  /** What a trainer holds in place of a table whose rows are on the servers. */
  public Term hollow() {
    return symbol("the empty stand-in for a remote table");
  }

  /** What a push leaves in a gradient that it has multiplied by the batch size. */
  public Term scaledByPush() {
    return symbol("a gradient that a push has scaled");
  }

  /** Zeros for a row below 0, which keep a sparse message from being empty. No table has it. */
  public Term spareRow() {
    return symbol("a spare row that no table has");
  }

  /** The number of samples in the batch. */
  public Term batchSize() {
    return symbol("the batch size");
  }

  /**
   * Each term has a random weight, and a sum is known by the total of its terms' weights. So order
   * and grouping do not count, and a long chain of sums takes linear time.
   */
  public Term sum(List<Term> all) {
    List<Term> parts = new ArrayList<>(all);
    parts.removeIf(term -> term.isConstant(0));
    if (parts.size() < 2) {
      return parts.isEmpty() ? all.get(0) : parts.get(0);
    }
    long total = 0;
    for (Term part : parts) {
      total = (total + part.weight) % PRIME;
    }
    return sums.computeIfAbsent(
        total, weight -> new Term(count++, weight, Term.Kind.SUM, "", parts, null));
  }

  /** What a sum adds up, through any inner sums. Any other term is its own only addend. */
  public static Multiset<Term> addends(Term sum) {
    Multiset<Term> found = LinkedHashMultiset.create();
    // A term is younger than its arguments, so each is met once, with its full count.
    TreeMap<Term, Integer> pending = new TreeMap<>(Comparator.comparingInt(term -> term.id));
    pending.put(sum, 1);
    while (!pending.isEmpty()) {
      Map.Entry<Term, Integer> next = pending.pollLastEntry();
      if (next.getKey().kind() == Term.Kind.SUM) {
        next.getKey()
            .arguments()
            .forEach(part -> pending.merge(part, next.getValue(), IntMath::saturatedAdd));
      } else {
        found.setCount(next.getKey(), next.getValue());
      }
    }
    return found;
  }
}
