package scull.heter.place;

import com.google.common.collect.ImmutableList;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import scull.plan.spec.Device;
import scull.plan.spec.HeterSpec;

/**
 * Placement, apart from any program: give each node a stage, at the least cost in compute and
 * traffic. Node {@link #READER} stands for the data, and is always in stage 0.
 */
record Problem(
    ImmutableList<Node> nodes,
    ImmutableList<Order> orders,
    ImmutableList<Traffic> traffic,
    HeterSpec.Costs costs) {
  static final int READER = 0;

  record Node(Optional<Device> pin, double flops) {
    boolean mayRunOn(Device device) {
      return pin.isEmpty() || pin.get().equals(device);
    }
  }

  /** The stage of {@code after} may not come before that of {@code before}. */
  record Order(int before, int after) {}

  /** Bytes that cross every link between the earliest source and the latest sink. */
  record Traffic(double bytes, ImmutableList<Integer> sources, ImmutableList<Integer> sinks) {}

  /** The estimated time of one batch, if nothing overlaps. */
  double seconds(List<Device> devices, int[] stages) {
    double total = 0;
    for (int node = 0; node < stages.length; node++) {
      total += costs.secondsToCompute(nodes.get(node).flops(), devices.get(stages[node]));
    }
    for (Traffic each : traffic) {
      int first = each.sources().stream().mapToInt(node -> stages[node]).min().orElse(0);
      int last = each.sinks().stream().mapToInt(node -> stages[node]).max().orElse(0);
      total += costs.secondsToSend(each.bytes()) * Math.max(0, last - first);
    }
    return total;
  }

  /** For each node, those that may not come before it or, if reversed, after it. */
  List<List<Integer>> followers(boolean reversed) {
    List<List<Integer>> followers =
        Stream.<List<Integer>>generate(() -> new ArrayList<>(2)).limit(nodes.size()).toList();
    orders.forEach(
        order ->
            followers
                .get(reversed ? order.after() : order.before())
                .add(reversed ? order.before() : order.after()));
    return followers;
  }

  /**
   * Of the pending nodes, those that cannot run in a stage on this device: they are pinned
   * elsewhere, or follow one that is.
   */
  BitSet heldBack(BitSet pending, Device device, List<List<Integer>> followers) {
    BitSet held = new BitSet();
    Deque<Integer> work = new ArrayDeque<>();
    pending.stream().filter(node -> !nodes.get(node).mayRunOn(device)).forEach(work::add);
    while (!work.isEmpty()) {
      int node = work.pop();
      if (!held.get(node)) {
        held.set(node);
        work.addAll(followers.get(node));
      }
    }
    return held;
  }

  BitSet all() {
    BitSet all = new BitSet();
    all.set(0, nodes.size());
    return all;
  }
}
