package scull.passes.speed;

import static java.util.Comparator.comparingInt;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.analysis.Dataflow.Definition;
import scull.ir.op.OpTraits;
import scull.passes.speed.Group.Lane;
import scull.passes.speed.Group.Stack;
import scull.passes.speed.Work.Kind;
import scull.passes.speed.Work.Port;

/**
 * Sorts ops into groups. Two ops are in one group if they do the same to the same shapes, at the
 * same depth, and take each operand from the same stack or from none. No op depends on another of
 * its depth, so the groups can be put in an order.
 */
final class Groups {
  static final int FEWEST = 4;

  private final Dataflow flow;
  private final Scope scope;
  private final Order order;
  private final Settings.Cache settings = new Settings.Cache();
  private final @Nullable Work[] work;
  private final @Nullable Group[] groupOfOp;
  private final List<Group> groups = new ArrayList<>();
  private final Map<Definition, Lane> lanes = new HashMap<>();

  Groups(Dataflow flow, Scope scope, Tensors tensors, Order order) {
    this.flow = flow;
    this.scope = scope;
    this.order = order;
    this.work = new Work[flow.size()];
    this.groupOfOp = new Group[flow.size()];
    for (int op = 0; op < flow.size(); op++) {
      work[op] = Work.of(flow, op, tensors).orElse(null);
    }
    for (Map<List<Object>, List<Work>> depth : byDepth().values()) {
      depth.values().forEach(this::divide);
    }
  }

  /** Each after those that it reads. */
  List<Group> all() {
    return groups;
  }

  Optional<Group> of(int op) {
    return Optional.ofNullable(groupOfOp[op]);
  }

  /** Where an operand lies, if it is in a stack that its reader can use. */
  Optional<Lane> lane(Work reader, Port operand) {
    return Optional.ofNullable(lanes.get(flow.before(reader.index(), operand.name())))
        .filter(
            lane ->
                Scope.segment(lane.stack().group.first().op()).equals(Scope.segment(reader.op())));
  }

  Lane laneOfResult(Work writer, Port result) {
    return Optional.ofNullable(lanes.get(new Definition(result.name(), writer.index())))
        .orElseThrow();
  }

  /** Whether a result must also lie in its own variable. */
  boolean isNeeded(Work writer, Port result) {
    String name = result.name();
    if (name.equals(Var.EMPTY)) {
      return false;
    }
    List<Integer> readers = flow.readers(new Definition(name, writer.index()));
    if (readers.isEmpty()
        || flow.isPersistable(name)
        || scope.kept().contains(name)
        || flow.writers(name).stream().anyMatch(op -> !OpTraits.isPure(flow.op(op)))) {
      return true;
    }
    for (int op : readers) {
      Work reader = work[op];
      Group group = groupOfOp[op];
      if (reader == null
          || group == null
          || reader.kind() == Kind.PART
          || (!group.parts.isEmpty() && !isPartOf(reader, name))
          || lane(reader, result).isEmpty()) {
        return true;
      }
    }
    return false;
  }

  /** Leaves the ops of these groups as they are. No other group may read their stacks. */
  void drop(Set<Group> dropped) {
    groups.removeAll(dropped);
    for (int op = 0; op < groupOfOp.length; op++) {
      if (dropped.contains(groupOfOp[op])) {
        groupOfOp[op] = null;
      }
    }
  }

  private static boolean isPartOf(Work reader, String name) {
    return reader.kind() == Kind.PART_GRADIENT && reader.operands().get(0).name().equals(name);
  }

  /** Only ops that may be batched add to the depth, so that other ops do not part like chains. */
  private Map<Integer, Map<List<Object>, List<Work>>> byDepth() {
    Map<Integer, List<Object>> signatures = new HashMap<>();
    Multiset<List<Object>> counts = HashMultiset.create();
    for (Work each : work) {
      if (each != null && each.kind() != Kind.PART_GRADIENT) {
        List<Object> signature = signature(each);
        signatures.put(each.index(), signature);
        counts.add(signature);
      }
    }
    Map<Integer, Map<List<Object>, List<Work>>> found = new TreeMap<>();
    int[] depths = new int[flow.size()];
    for (int op = 0; op < flow.size(); op++) {
      for (int earlier : order.before(op)) {
        depths[op] = Math.max(depths[op], depths[earlier]);
      }
      Work each = work[op];
      List<Object> signature = signatures.get(op);
      if (each != null
          && signature != null
          && (each.kind() == Kind.SUM || counts.count(signature) >= FEWEST)) {
        found
            .computeIfAbsent(++depths[op], unused -> new LinkedHashMap<>())
            .computeIfAbsent(signature, unused -> new ArrayList<>())
            .add(each);
      }
    }
    return found;
  }

  private List<Object> signature(Work each) {
    List<Object> parts = new ArrayList<>();
    parts.add(each.kind());
    parts.add(
        switch (each.kind()) {
          case PART, RESHAPE, SUM ->
              List.of(each.op().role(), each.op().device(), Scope.segment(each.op()));
          default -> settings.of(each.op());
        });
    if (each.kind() == Kind.PART) {
      parts.add(flow.before(each.index(), each.operands().get(0).name()));
    } else if (each.kind() != Kind.SUM) {
      each.operands().forEach(port -> parts.add(port.shape()));
    }
    for (Port result : each.results()) {
      parts.add(each.kind() == Kind.RESHAPE ? "" : result.slot());
      parts.add(result.shape());
    }
    return parts;
  }

  private void divide(List<Work> alike) {
    Map<Object, List<Work>> bySources = new LinkedHashMap<>();
    for (Work each : alike) {
      List<Work> parts = each.kind() == Kind.SUM ? partsOf(each) : List.of();
      if (parts.size() >= FEWEST) {
        enter(new Group(List.of(each), parts));
      } else {
        bySources.computeIfAbsent(sources(each), unused -> new ArrayList<>()).add(each);
      }
    }
    for (List<Work> members : bySources.values()) {
      if (members.size() >= FEWEST || addsManyLanes(members.get(0))) {
        sort(members);
        enter(new Group(members, List.of()));
      }
    }
  }

  /** A sum may take any number of its addends from each stack. */
  private Object sources(Work each) {
    List<Optional<Stack>> stacks = new ArrayList<>();
    Set<Group> summed = new HashSet<>();
    for (Port operand : each.kind() == Kind.PART ? List.<Port>of() : each.operands()) {
      Optional<Stack> stack = lane(each, operand).map(Lane::stack);
      stacks.add(stack);
      stack.ifPresent(found -> summed.add(found.group));
    }
    return each.kind() == Kind.SUM ? summed : stacks;
  }

  private boolean addsManyLanes(Work each) {
    return each.kind() == Kind.SUM
        && each.operands().stream().filter(port -> lane(each, port).isPresent()).count() >= FEWEST;
  }

  private List<Work> partsOf(Work sum) {
    List<Work> parts = new ArrayList<>();
    if (sum.op().distinctInputs().size() < sum.operands().size()) {
      return parts;
    }
    for (Port addend : sum.operands()) {
      int writer = flow.before(sum.index(), addend.name()).writer();
      Work part = writer == Dataflow.ENTRY ? null : work[writer];
      if (part != null
          && part.kind() == Kind.PART_GRADIENT
          && flow.readers(addend.name()).size() == 1
          && scope.isTemporary(flow, addend.name())) {
        parts.add(part);
      }
    }
    Multiset<Long> widths = HashMultiset.create();
    parts.forEach(part -> widths.add(part.operands().get(0).shape().width()));
    parts.removeIf(part -> widths.count(part.operands().get(0).shape().width()) < FEWEST);
    return parts;
  }

  /** In the order of a stack that they read, which can then be used as it is. */
  private void sort(List<Work> members) {
    Work first = members.get(0);
    // The backward pass meets the chains in reverse.
    if (first.op().role().isBackward()) {
      Collections.reverse(members);
    }
    for (int i = 0; first.kind() != Kind.SUM && i < first.operands().size(); i++) {
      int operand = i;
      if (first.kind() != Kind.PART
          && lane(first, first.operands().get(i))
              .filter(lane -> lane.stack().lanes == members.size())
              .isPresent()) {
        members.sort(
            comparingInt(each -> lane(each, each.operands().get(operand)).orElseThrow().index()));
        return;
      }
    }
  }

  private void enter(Group group) {
    groups.add(group);
    group.members.forEach(each -> groupOfOp[each.index()] = group);
    group.parts.forEach(each -> groupOfOp[each.index()] = group);
    if (!group.parts.isEmpty()) {
      return;
    }
    Work first = group.first();
    boolean cuts = first.kind() == Kind.PART;
    long width = first.result().shape().width();
    for (int port = 0; port < first.results().size(); port++) {
      Stack stack =
          new Stack(
              group,
              first.results().get(port).shape(),
              cuts ? (int) (first.whole().width() / width) : group.members.size());
      group.stacks.add(stack);
      for (int i = 0; i < group.members.size(); i++) {
        Work each = group.members.get(i);
        lanes.put(
            new Definition(each.results().get(port).name(), each.index()),
            new Lane(stack, cuts ? (int) (each.columns().first() / width) : i));
      }
    }
  }
}
