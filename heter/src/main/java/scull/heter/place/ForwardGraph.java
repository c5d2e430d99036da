package scull.heter.place;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jgrapht.Graph;
import org.jgrapht.alg.connectivity.KosarajuStrongConnectivityInspector;
import org.jgrapht.graph.DefaultDirectedGraph;
import org.jgrapht.graph.DefaultEdge;
import scull.heter.step.Estimates;
import scull.heter.step.Placement;
import scull.heter.step.Step;
import scull.ir.Op;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.op.Lookup;
import scull.ir.op.Slots;
import scull.plan.ProgramPlan;
import scull.plan.spec.Device;
import scull.plan.spec.HeterSpec;

/**
 * States a program's placement as a {@link Problem}. Each forward op is a node, which also bears
 * the cost of its gradient ops. Op {@code i} is node {@code i + 1}.
 */
final class ForwardGraph {
  static final DiagnosticType UNKNOWN_DEVICE =
      DiagnosticType.error(
          "unknown-device",
          "there is no device \"%s\"",
          "label ops with cpu, gpu or xpu, with an index such as gpu:1 if you like");
  static final DiagnosticType INSEPARABLE =
      DiagnosticType.error(
          "cannot-travel",
          "the labels put \"%s\" on more than one device, but %s",
          "give the ops that write and read it one label, or cast it before the cut");

  /** Two nodes that must share a stage, because of a variable. */
  private record Tie(int first, int second, String name, String why) {}

  private final ProgramPlan plan;
  private final HeterSpec spec;
  private final Step step;
  private final Estimates estimates;
  private final Set<Integer> differentiated;
  private final List<Problem.Node> nodes = new ArrayList<>();
  private final Map<Integer, Placement.Reason> reasons = new HashMap<>();
  private final List<Problem.Order> orders = new ArrayList<>();
  private final List<Problem.Traffic> traffic = new ArrayList<>();
  private final List<Tie> ties = new ArrayList<>();

  ForwardGraph(
      ProgramPlan plan,
      HeterSpec spec,
      Step step,
      Collection<Integer> differentiated,
      Diagnostics diagnostics) {
    this.plan = plan;
    this.spec = spec;
    this.step = step;
    this.estimates = new Estimates(step.flow(), spec.costs());
    this.differentiated = new HashSet<>(differentiated);
    addNodes(diagnostics);
    diagnostics.throwIfErrors();
    addValues();
    addStoredValues();
  }

  /** The writer of a feed, {@link Dataflow#ENTRY}, is the reader's node. */
  static int node(int op) {
    return op + 1;
  }

  Problem problem() {
    return new Problem(
        ImmutableList.copyOf(nodes),
        ImmutableList.copyOf(orders),
        ImmutableList.copyOf(traffic),
        spec.costs());
  }

  Placement.Reason reason(int op) {
    return reasons.getOrDefault(op, Placement.Reason.CHEAPEST);
  }

  boolean hasLabels() {
    return reasons.containsValue(Placement.Reason.LABEL);
  }

  private void addNodes(Diagnostics diagnostics) {
    nodes.add(new Problem.Node(Optional.of(Device.CPU), 0));
    BitSet leftCpu = new BitSet();
    Set<String> unknown = new HashSet<>();
    for (int op = 0; op < step.size(); op++) {
      String label = step.op(op).device();
      if (isLabel(label) && Device.parse(label).isEmpty() && unknown.add(label)) {
        diagnostics.report(UNKNOWN_DEVICE.with(label).at(op, step.op(op)));
      }
      if (!step.isForward(op)) {
        nodes.add(new Problem.Node(Optional.empty(), 0));
        continue;
      }
      for (int earlier : step.predecessors(op)) {
        if (step.isForward(earlier)) {
          orders.add(new Problem.Order(node(earlier), node(op)));
          leftCpu.set(op, leftCpu.get(op) || leftCpu.get(earlier));
        }
      }
      Optional<Device> pin = pin(op, leftCpu.get(op));
      leftCpu.set(op, leftCpu.get(op) || pin.filter(device -> !device.isCpu()).isPresent());
      nodes.add(new Problem.Node(pin, estimates.flops(op, differentiated.contains(op))));
    }
  }

  /** Paddle's own pipelines mark an op that every device runs with "gpu:all". */
  private static boolean isLabel(String device) {
    return !device.isEmpty() && !device.endsWith(":all");
  }

  /** A lookup whose ids come from an accelerator is not pinned, since that could add two stages. */
  private Optional<Device> pin(int index, boolean followsAccelerator) {
    Op op = step.op(index);
    Optional<Device> label = label(op);
    if (label.isPresent()) {
      reasons.put(index, Placement.Reason.LABEL);
      return label;
    }
    if (Lookup.forward(op).isPresent() && !followsAccelerator) {
      reasons.put(index, Placement.Reason.LOOKUP);
      return Optional.of(Device.CPU);
    }
    Optional<Device> fallback = spec.defaultDevice().filter(device -> !spec.autoPlace());
    fallback.ifPresent(device -> reasons.put(index, Placement.Reason.DEFAULT_DEVICE));
    return fallback;
  }

  /** An op with sub-blocks moves as one piece. Without a label, it takes the first one inside. */
  private Optional<Device> label(Op outer) {
    Deque<Op> pending = new ArrayDeque<>(List.of(outer));
    while (!pending.isEmpty()) {
      Op op = pending.remove();
      if (isLabel(op.device())) {
        return Device.parse(op.device());
      }
      op.subBlocks().forEach(block -> pending.addAll(step.program().blocks().get(block).ops()));
    }
    return Optional.empty();
  }

  /** A value travels to its last reader, and its gradient comes back the same way. */
  private void addValues() {
    ListMultimap<Dataflow.Definition, Integer> readers =
        MultimapBuilder.linkedHashKeys().arrayListValues().build();
    IntStream.range(0, step.size())
        .filter(step::isForward)
        .forEach(op -> step.inputs(op).forEach(value -> readers.put(value, op)));
    for (Dataflow.Definition value : readers.keySet()) {
      List<Integer> ops = readers.get(value);
      List<Integer> writer = List.of(value.writer());
      step.obstacle(value)
          .ifPresent(why -> ops.forEach(op -> tie(value.writer(), op, value.name(), why)));
      addTraffic(value.name(), writer, ops);
      if (step.flow().var(Slots.gradientOf(value.name())).isPresent()) {
        addTraffic(value.name(), writer, ops.stream().filter(differentiated::contains).toList());
      }
    }
  }

  /** State has one home. A shared weight has its gradient sent back to its first user. */
  private void addStoredValues() {
    Dataflow flow = step.flow();
    for (Var var : step.program().root().vars()) {
      String name = var.name();
      if (!var.persistable() || plan.remote(name).isPresent()) {
        continue;
      }
      List<Integer> users =
          Stream.concat(flow.readers(name).stream(), flow.writers(name).stream())
              .filter(step::isForward)
              .distinct()
              .toList();
      Dataflow.Definition gradient = flow.atExit(Slots.gradientOf(name));
      if (step.isState(name)) {
        users.forEach(
            op -> tie(users.get(0), op, name, "it is state, which only one stage can keep"));
      } else if (gradient.writer() != Dataflow.ENTRY && users.size() > 1) {
        step.obstacle(gradient)
            .ifPresent(why -> users.forEach(op -> tie(users.get(0), op, gradient.name(), why)));
        addTraffic(name, users, users);
      }
    }
  }

  private void addTraffic(String name, List<Integer> sources, List<Integer> sinks) {
    if (!sinks.isEmpty()) {
      traffic.add(new Problem.Traffic(estimates.bytes(name), nodesOf(sources), nodesOf(sinks)));
    }
  }

  private static ImmutableList<Integer> nodesOf(List<Integer> ops) {
    return ops.stream().map(ForwardGraph::node).collect(toImmutableList());
  }

  private void tie(int first, int second, String name, String why) {
    if (first != second) {
      ties.add(new Tie(node(first), node(second), name, why));
      orders.add(new Problem.Order(node(first), node(second)));
      orders.add(new Problem.Order(node(second), node(first)));
    }
  }

  /** Names a variable that ties ops with different labels together, given that there is one. */
  Diagnostic conflict() {
    Graph<Integer, DefaultEdge> graph = new DefaultDirectedGraph<>(DefaultEdge.class);
    IntStream.range(0, nodes.size()).forEach(graph::addVertex);
    orders.forEach(order -> graph.addEdge(order.before(), order.after()));
    graph.vertexSet().forEach(node -> graph.addEdge(Problem.READER, node));
    Tie tie =
        new KosarajuStrongConnectivityInspector<>(graph)
            .stronglyConnectedSets().stream()
                .filter(
                    group ->
                        group.stream()
                                .flatMap(node -> nodes.get(node).pin().stream())
                                .distinct()
                                .count()
                            > 1)
                .flatMap(group -> ties.stream().filter(each -> group.contains(each.second())))
                .findFirst()
                .orElseThrow();
    return INSEPARABLE.with(tie.name(), tie.why()).at(tie.second() - 1, step.op(tie.second() - 1));
  }
}
