package scull.plan.classic;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Multimaps;
import com.google.common.collect.Sets;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jgrapht.alg.util.UnionFind;
import scull.ir.analysis.Dataflow;

/**
 * Gathers update ops into {@link Update}s. Ops are joined by every variable that they use, except
 * those that all servers can have.
 */
final class UpdateGroups {
  private UpdateGroups() {}

  /**
   * In the order of their first ops, and then one for each frozen parameter.
   *
   * @param sent the variables that trainers send
   */
  static ImmutableList<Update> of(
      Dataflow flow, BitSet updates, Set<String> sent, Set<String> parameters) {
    Set<String> own = new HashSet<>(Sets.union(parameters, sent));
    List<Integer> ops = updates.stream().boxed().toList();
    ops.forEach(op -> own.addAll(flow.writes(op)));

    UnionFind<Integer> joined = new UnionFind<>(Set.copyOf(ops));
    Map<String, Integer> firstUsers = new HashMap<>();
    for (Integer op : ops) {
      flow.uses(op).stream()
          .filter(own::contains)
          .forEach(name -> joined.union(op, firstUsers.computeIfAbsent(name, unused -> op)));
    }

    ImmutableList.Builder<Update> groups = ImmutableList.builder();
    for (List<Integer> members : Multimaps.asMap(Multimaps.index(ops, joined::find)).values()) {
      Set<String> used =
          members.stream().flatMap(op -> flow.uses(op).stream()).collect(toImmutableSet());
      groups.add(
          new Update(
              members.stream().map(flow::op).collect(toImmutableList()),
              Sets.intersection(used, parameters).immutableCopy().asList(),
              Sets.intersection(used, sent).immutableCopy().asList(),
              Sets.intersection(used, own).immutableCopy(),
              Sets.difference(used, own).immutableCopy()));
    }
    parameters.stream()
        .filter(name -> !firstUsers.containsKey(name))
        .map(Update::frozen)
        .forEach(groups::add);
    return groups.build();
  }
}
