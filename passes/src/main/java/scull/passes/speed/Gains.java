package scull.passes.speed;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jgrapht.alg.util.UnionFind;
import scull.ir.op.Slots;
import scull.ir.shape.Broadcast;
import scull.ir.shape.Shape;
import scull.passes.speed.Group.Lane;
import scull.passes.speed.Work.Kind;
import scull.passes.speed.Work.Port;

/**
 * Estimates the microseconds that batching saves. It spares each op's overhead, and pays for copies
 * into stacks and out of them. So it suits small tensors, and leaves large layers alone.
 */
record Gains(Groups groups) {
  /** Copies grow with the batch, so what gains at this size gains at every smaller one. */
  private static final double ROWS = 512;

  private static final double OP = 5;
  private static final double ARGUMENT = 0.4;
  private static final double COPY = 0.00015;
  private static final double TRANSPOSE = 0.0005;
  private static final double PLAIN_BROADCAST = 0.001;
  private static final double GENERAL_BROADCAST = 0.008;
  private static final double WORTHWHILE = 50;

  /** Groups that hand each other stacks stand or fall together. */
  Set<Group> unprofitable() {
    UnionFind<Group> joined = new UnionFind<>(new HashSet<>(groups.all()));
    for (Group group : groups.all()) {
      for (Work reader : group.readers()) {
        for (Port operand : reader.kind() == Kind.PART ? Set.<Port>of() : reader.operands()) {
          groups.lane(reader, operand).ifPresent(lane -> joined.union(group, lane.stack().group));
        }
      }
    }
    Map<Group, Double> gains = new HashMap<>();
    Set<Group> computing = new HashSet<>();
    for (Group group : groups.all()) {
      gains.merge(
          joined.find(group), group.parts.isEmpty() ? of(group) : ofParts(group), Double::sum);
      if (group.first().kind() != Kind.RESHAPE) {
        computing.add(joined.find(group));
      }
    }
    Set<Group> losing = new HashSet<>(groups.all());
    losing.removeIf(
        group ->
            computing.contains(joined.find(group))
                && gains.getOrDefault(joined.find(group), 0.0) >= WORTHWHILE);
    return losing;
  }

  private double of(Group group) {
    Work first = group.first();
    double gain = -OP * (first.kind() == Kind.SUM ? 3 : 1 + first.operands().size() / 2.0);
    if (first.kind() == Kind.PART) {
      gain -= elements(first.whole()) * (TRANSPOSE + 2 * COPY);
    }
    for (int i = 0; i < group.members.size(); i++) {
      Work each = group.members.get(i);
      gain += OP + broadcasting(each);
      for (Port operand : each.operands()) {
        Optional<Lane> lane = groups.lane(each, operand);
        if (each.kind() == Kind.PART) {
          gain += elements(each.result().shape()) * TRANSPOSE;
        } else if (lane.isEmpty()) {
          gain -= ARGUMENT + elements(operand.shape()) * COPY;
        } else if (each.kind() == Kind.SUM) {
          gain += ARGUMENT;
        } else if (lane.get().index() != i) {
          gain -= elements(operand.shape()) * COPY;
        }
      }
      for (Port result : each.results()) {
        // A stack fits the processor's cache less well than its lanes.
        gain -= elements(result.shape()) * COPY / 2;
        if (groups.isNeeded(each, result)) {
          gain -= ARGUMENT + elements(result.shape()) * COPY;
        }
      }
    }
    return gain;
  }

  /** Each gradient op of a slice fills a whole tensor, and the sum reads them all. */
  private static double ofParts(Group group) {
    double whole = elements(group.first().result().shape());
    return group.parts.size() * (OP + 2 * whole * COPY) - 6 * OP - whole * (TRANSPOSE + 4 * COPY);
  }

  /** Paddle broadcasts quickly only a second operand, and only along the first or last axes. */
  private static double broadcasting(Work each) {
    if (each.kind() != Kind.BINARY) {
      return 0;
    }
    Broadcast both = StackedOps.broadcast(each);
    Shape result = both.result();
    if (both.repeats(both.x()) || both.repeats(both.y())) {
      return elements(result) * (PLAIN_BROADCAST - 3 * COPY);
    }
    int same = 0;
    while (same < result.rank() && both.y().extent(same) == result.extent(same)) {
      same++;
    }
    boolean isPlain =
        both.x().equals(result)
            && both.y().extents().stream().skip(same).allMatch(extent -> extent == 1);
    boolean wasGeneral =
        !both.x().equals(result) && each.operand(Slots.X).shape().rank() == result.rank();
    return isPlain || wasGeneral ? 0 : -elements(result) * GENERAL_BROADCAST;
  }

  static double elements(Shape shape) {
    return shape.width() * (shape.hasRows() ? ROWS : 1);
  }
}
