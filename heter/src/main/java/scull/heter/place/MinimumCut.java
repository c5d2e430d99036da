package scull.heter.place;

import com.google.common.collect.Lists;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.jgrapht.Graph;
import org.jgrapht.alg.flow.PushRelabelMFImpl;
import org.jgrapht.graph.DefaultWeightedEdge;
import org.jgrapht.graph.SimpleDirectedWeightedGraph;
import scull.plan.spec.Device;

/**
 * Solves a {@link Problem} for a given row of devices, exactly, with one minimum cut.
 *
 * <p>There is a vertex for each claim "node n is in stage k or later", and those on the source's
 * side hold. An edge from a to b is paid when a holds and b does not, so an unbounded edge is an
 * implication. Claims that the pins already decide get no vertex. Ties go to the earlier stage.
 */
final class MinimumCut {
  private static final int TRUE = 0;
  private static final int FALSE = 1;

  /**
   * Capacities are whole numbers that add up to at most this, so that doubles hold flows exactly.
   */
  private static final double RESOLUTION = 0x1p40;

  private static final double UNBOUNDED = 4 * RESOLUTION;

  private final Problem problem;
  private final List<Device> devices;
  private final int[] earliest;
  private final int[] latest;
  private final int[] firstVertex;
  private final double unitsPerSecond;
  private final Graph<Integer, DefaultWeightedEdge> graph =
      new SimpleDirectedWeightedGraph<>(DefaultWeightedEdge.class);
  private int vertices = 2;

  /** Each node's stage. The devices must serve every pin. */
  static int[] solve(Problem problem, List<Device> devices) {
    return new MinimumCut(problem, devices).solve();
  }

  private MinimumCut(Problem problem, List<Device> devices) {
    this.problem = problem;
    this.devices = devices;
    this.earliest = soonest(problem, devices, false);
    this.latest =
        Arrays.stream(soonest(problem, Lists.reverse(devices), true))
            .map(stage -> devices.size() - 1 - stage)
            .toArray();
    latest[Problem.READER] = 0;
    this.firstVertex = new int[earliest.length];
    for (int node = 0; node < earliest.length; node++) {
      firstVertex[node] = vertices;
      vertices += latest[node] - earliest[node];
    }
    double flops = problem.nodes().stream().mapToDouble(Problem.Node::flops).sum();
    double bytes = problem.traffic().stream().mapToDouble(Problem.Traffic::bytes).sum();
    double most =
        devices.stream()
            .mapToDouble(
                device ->
                    problem.costs().secondsToCompute(flops, device)
                        + problem.costs().secondsToSend(bytes))
            .sum();
    this.unitsPerSecond = most > 0 ? RESOLUTION / most : 0;
  }

  private static int[] soonest(Problem problem, List<Device> devices, boolean reversed) {
    List<List<Integer>> followers = problem.followers(reversed);
    int[] stages = new int[problem.nodes().size()];
    BitSet pending = problem.all();
    for (Device device : devices) {
      pending = problem.heldBack(pending, device, followers);
      pending.stream().forEach(node -> stages[node]++);
    }
    return stages;
  }

  private int[] solve() {
    graph.addVertex(TRUE);
    graph.addVertex(FALSE);
    IntStream.range(0, earliest.length).forEach(this::addCompute);
    for (Problem.Order order : problem.orders()) {
      for (int stage = earliest[order.after()] + 1; stage <= latest[order.before()]; stage++) {
        connect(claim(order.before(), stage), claim(order.after(), stage), UNBOUNDED);
      }
    }
    problem.traffic().forEach(this::addTraffic);
    PushRelabelMFImpl<Integer, DefaultWeightedEdge> cut = new PushRelabelMFImpl<>(graph);
    cut.calculateMinCut(TRUE, FALSE);
    Set<Integer> holding = cut.getSourcePartition();
    return IntStream.range(0, earliest.length)
        .map(
            node ->
                earliest[node]
                    + (int)
                        IntStream.rangeClosed(earliest[node] + 1, latest[node])
                            .filter(stage -> holding.contains(claim(node, stage)))
                            .count())
        .toArray();
  }

  private void addCompute(int node) {
    Problem.Node each = problem.nodes().get(node);
    double[] prices =
        IntStream.rangeClosed(earliest[node], latest[node])
            .mapToObj(devices::get)
            .mapToDouble(
                device ->
                    each.mayRunOn(device)
                        ? units(problem.costs().secondsToCompute(each.flops(), device))
                        : UNBOUNDED)
            .toArray();
    double least = Arrays.stream(prices).min().orElse(0);
    for (int stage = earliest[node]; stage <= latest[node]; stage++) {
      connect(claim(node, stage), claim(node, stage + 1), prices[stage - earliest[node]] - least);
      connect(claim(node, stage + 1), claim(node, stage), UNBOUNDED);
    }
  }

  /** The link into a stage is paid once, if any sink is at or past it and any source is not. */
  private void addTraffic(Problem.Traffic traffic) {
    int first = traffic.sources().stream().mapToInt(node -> earliest[node]).min().orElse(0);
    int last = traffic.sinks().stream().mapToInt(node -> latest[node]).max().orElse(0);
    for (int stage = first + 1; stage <= last; stage++) {
      connect(
          joined(traffic.sinks(), stage, TRUE),
          joined(traffic.sources(), stage, FALSE),
          units(problem.costs().secondsToSend(traffic.bytes())));
    }
  }

  /** A vertex that must be on the {@code decisive} side as soon as one of the nodes' claims is. */
  private int joined(List<Integer> nodes, int stage, int decisive) {
    List<Integer> claims = nodes.stream().map(node -> claim(node, stage)).distinct().toList();
    if (claims.contains(decisive)) {
      return decisive;
    }
    if (claims.size() == 1) {
      return claims.get(0);
    }
    int joint = vertices++;
    claims.forEach(
        claim ->
            connect(decisive == TRUE ? claim : joint, decisive == TRUE ? joint : claim, UNBOUNDED));
    return joint;
  }

  private int claim(int node, int stage) {
    return stage <= earliest[node]
        ? TRUE
        : stage > latest[node] ? FALSE : firstVertex[node] + stage - earliest[node] - 1;
  }

  private double units(double seconds) {
    return Math.rint(seconds * unitsPerSecond);
  }

  private void connect(int from, int to, double capacity) {
    if (from == to
        || from == FALSE
        || to == TRUE
        || (from == TRUE && to == FALSE)
        || capacity == 0) {
      return;
    }
    graph.addVertex(from);
    graph.addVertex(to);
    DefaultWeightedEdge known = graph.getEdge(from, to);
    if (known == null) {
      graph.setEdgeWeight(graph.addEdge(from, to), capacity);
    } else {
      graph.setEdgeWeight(known, Math.min(UNBOUNDED, graph.getEdgeWeight(known) + capacity));
    }
  }
}
