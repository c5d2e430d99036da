package scull.train;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Sets;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Wording;

/** Works out which settings each parameter ends up with. */
final class Assignment {
  static final DiagnosticType WRONG_NAME =
      DiagnosticType.error("optimizer-parameter", "the optimizer lists \"%s\", %s", "%3$s");

  private final Set<String> known;
  private final Map<String, Optimizer> assigned = new HashMap<>();
  private final Map<Rate, Integer> rates = new HashMap<>();
  private final Diagnostics faults = new Diagnostics();
  private int reported;

  private Assignment(Set<String> known) {
    this.known = known;
  }

  static Assignment of(Optimizer optimizer, Set<String> parameters) {
    Assignment assignment = new Assignment(parameters);
    assignment.assign(optimizer, parameters);
    assignment.faults.throwIfErrors();
    return assignment;
  }

  boolean trains(String parameter) {
    return assigned.containsKey(parameter);
  }

  Optimizer optimizerOf(String parameter) {
    return requireNonNull(assigned.get(parameter));
  }

  /** Rates are numbered in the order in which they are stated, whichever a program uses. */
  String nameOf(Rate rate) {
    return "learning_rate_" + requireNonNull(rates.get(rate));
  }

  private void assign(Optimizer optimizer, Set<String> offered) {
    Set<String> members = optimizer.reach.only().map(only -> among(only, offered)).orElse(offered);
    Optimizer plain = optimizer.withReach(Optimizer.Reach.ALL);
    rates.putIfAbsent(optimizer.rate, rates.size());
    Set<String> grouped = new HashSet<>();
    for (Optimizer.Group group : optimizer.reach.groups()) {
      Set<String> own = among(group.parameters(), members);
      for (String name : own) {
        if (!grouped.add(name) && isAmongFirst()) {
          faults.report(WRONG_NAME.with(name, "in two groups", "keep it in one of them"));
        }
      }
      assign(group.change().apply(plain), own);
    }
    Sets.difference(members, grouped).forEach(name -> assigned.put(name, plain));
  }

  private Set<String> among(Set<String> listed, Set<String> allowed) {
    for (String name : Sets.difference(listed, allowed)) {
      if (isAmongFirst()) {
        faults.report(
            known.contains(name)
                ? WRONG_NAME.with(
                    name,
                    "in a group, but not in the list that encloses the group",
                    "add it there too, or take it out of the group")
                : WRONG_NAME.with(
                    name, "which is no parameter of the model", Wording.suggestion(name, known)));
      }
    }
    return ImmutableSet.copyOf(Sets.intersection(listed, allowed));
  }

  private boolean isAmongFirst() {
    return reported++ < Wording.MOST_SUGGESTIONS;
  }
}
