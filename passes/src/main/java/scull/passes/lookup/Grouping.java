package scull.passes.lookup;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Lists;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Lookup;

/**
 * Orders a block so that ops of one kind run together, in few groups.
 *
 * <p>Ordinary ops run as soon as they can. Only when nothing else can does one kind run all its
 * ready ops as a group. Kinds go one at a time, because two groups chosen apart may each need the
 * other. With one kind this gives the fewest groups; with several, finding the fewest is NP-hard,
 * and a kind whose ops are all ready is preferred.
 */
public final class Grouping<K> {
  private final Map<Integer, K> kinds;
  private final List<List<Integer>> successors = new ArrayList<>();
  private final int[] waitingFor;
  private final Map<K, Integer> remaining = new HashMap<>();
  private final Map<K, TreeSet<Integer>> readyOfKind = new HashMap<>();
  private final PriorityQueue<Integer> ready = new PriorityQueue<>();
  private final TreeSet<Integer> waitingInGroups = new TreeSet<>();
  private final Deque<K> complete = new ArrayDeque<>();

  /**
   * Every op once, in an order that respects the dataflow and moves only what a group needs.
   *
   * @param kinds the ops that may be grouped; any other op is a group of its own
   */
  public static <K> List<List<Integer>> of(Dataflow flow, Map<Integer, K> kinds) {
    Grouping<K> grouping = new Grouping<>(flow, kinds);
    return grouping.nearOriginalOrder(grouping.schedule());
  }

  /**
   * Replaces lookups with pulls, as few of each kind as the dataflow allows.
   *
   * @param kindOf empty for a lookup that stays
   */
  public static <K> Program fuse(
      Program program, Function<Lookup, Optional<K>> kindOf, Function<List<Lookup>, Op> pull) {
    Dataflow flow = Dataflow.of(program);
    Map<Integer, K> kinds = new LinkedHashMap<>();
    for (int index = 0; index < flow.size(); index++) {
      Optional<K> kind = Lookup.forward(flow.op(index)).flatMap(kindOf);
      if (kind.isPresent()) {
        kinds.put(index, kind.get());
      }
    }
    if (kinds.isEmpty()) {
      return program;
    }
    List<Op> ops =
        of(flow, kinds).stream()
            .map(
                group ->
                    kinds.containsKey(group.get(0))
                        ? pull.apply(group.stream().map(op -> new Lookup(flow.op(op))).toList())
                        : flow.op(group.get(0)))
            .toList();
    return program.withRootOps(ops);
  }

  private Grouping(Dataflow flow, Map<Integer, K> kinds) {
    this.kinds = kinds;
    this.waitingFor = new int[flow.size()];
    for (int op = 0; op < flow.size(); op++) {
      successors.add(new ArrayList<>(2));
      for (Dataflow.Dependency dependency : flow.dependencies(op)) {
        successors.get(dependency.op()).add(op);
        waitingFor[op]++;
      }
    }
    kinds.values().forEach(kind -> remaining.merge(kind, 1, Integer::sum));
  }

  private List<List<Integer>> schedule() {
    IntStream.range(0, waitingFor.length).filter(op -> waitingFor[op] == 0).forEach(this::release);
    List<List<Integer>> groups = new ArrayList<>();
    while (!ready.isEmpty() || !waitingInGroups.isEmpty()) {
      List<Integer> group = ready.isEmpty() ? takeGroup() : List.of(ready.remove());
      groups.add(group);
      for (int op : group) {
        for (int successor : successors.get(op)) {
          if (--waitingFor[successor] == 0) {
            release(successor);
          }
        }
      }
    }
    return groups;
  }

  private void release(int op) {
    K kind = kinds.get(op);
    if (kind == null) {
      ready.add(op);
      return;
    }
    waitingInGroups.add(op);
    readyOfKind.computeIfAbsent(kind, unused -> new TreeSet<>()).add(op);
    if (remaining.merge(kind, -1, Integer::sum) == 0) {
      complete.add(kind);
    }
  }

  private List<Integer> takeGroup() {
    K kind = complete.isEmpty() ? kinds.get(waitingInGroups.first()) : complete.remove();
    List<Integer> group = List.copyOf(requireNonNull(readyOfKind.remove(kind)));
    group.forEach(waitingInGroups::remove);
    return group;
  }

  /** Puts each group where its first op was, or ahead of the earliest op that needs it. */
  private List<List<Integer>> nearOriginalOrder(List<List<Integer>> groups) {
    int[] place = new int[waitingFor.length];
    for (List<Integer> group : Lists.reverse(groups)) {
      int earliest = group.get(0);
      for (int op : group) {
        for (int successor : successors.get(op)) {
          earliest = Math.min(earliest, place[successor]);
        }
      }
      for (int op : group) {
        place[op] = earliest;
      }
    }
    // The sort is stable, so groups that share a place keep the order that respects the dataflow.
    return groups.stream().sorted(Comparator.comparingInt(group -> place[group.get(0)])).toList();
  }
}
