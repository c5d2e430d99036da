package scull.passes.speed;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.PriorityQueue;
import scull.ir.analysis.Dataflow;

/** Which ops must run before which. Ops that draw, communicate or are unknown keep their order. */
final class Order {
  private final int[][] before;

  Order(Dataflow flow) {
    before = new int[flow.size()][];
    int lastFixed = -1;
    for (int op = 0; op < flow.size(); op++) {
      List<Dataflow.Dependency> dependencies = flow.dependencies(op);
      boolean isFixed = !Scope.isMovable(flow.op(op));
      before[op] = new int[dependencies.size() + (isFixed && lastFixed >= 0 ? 1 : 0)];
      Arrays.fill(before[op], lastFixed);
      for (int i = 0; i < dependencies.size(); i++) {
        before[op][i] = dependencies.get(i).op();
      }
      lastFixed = isFixed ? op : lastFixed;
    }
  }

  int[] before(int op) {
    return before[op];
  }

  /**
   * Puts the ops in an order in which some run together, as near their own as that allows.
   *
   * @param leaders for each op, the first of those that it runs with
   * @return the leaders; empty if there is no such order
   */
  Optional<List<Integer>> of(int[] leaders) {
    int[] waiting = new int[leaders.length];
    List<List<Integer>> after = new ArrayList<>(leaders.length);
    for (int op = 0; op < leaders.length; op++) {
      after.add(new ArrayList<>());
      for (int earlier : before[op]) {
        if (leaders[earlier] != leaders[op]) {
          after.get(leaders[earlier]).add(leaders[op]);
          waiting[leaders[op]]++;
        }
      }
    }
    PriorityQueue<Integer> ready = new PriorityQueue<>();
    int count = 0;
    for (int op = 0; op < leaders.length; op++) {
      if (leaders[op] == op) {
        count++;
        if (waiting[op] == 0) {
          ready.add(op);
        }
      }
    }
    List<Integer> sorted = new ArrayList<>(count);
    while (!ready.isEmpty()) {
      int next = ready.remove();
      sorted.add(next);
      for (int later : after.get(next)) {
        if (--waiting[later] == 0) {
          ready.add(later);
        }
      }
    }
    return sorted.size() == count ? Optional.of(sorted) : Optional.empty();
  }
}
