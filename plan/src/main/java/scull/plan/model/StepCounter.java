package scull.plan.model;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Optimizer;
import scull.ir.op.Slots;

/** The counter from which a rate schedule that is built of ops works out its step. */
public record StepCounter(String name, int op, double stride) {
  private static final String PADDLE_NAME = "@LR_DECAY_COUNTER@";

  public static List<StepCounter> findAll(Dataflow flow) {
    return IntStream.range(0, flow.size())
        .filter(op -> counts(flow, op))
        .mapToObj(
            op ->
                new StepCounter(
                    flow.op(op).output(Slots.OUT).get(0), op, flow.op(op).number("step", 1)))
        .toList();
  }

  static boolean isOne(Dataflow flow, String name) {
    return flow.writers(name).size() == 1 && counts(flow, flow.writers(name).get(0));
  }

  private static boolean counts(Dataflow flow, int index) {
    Op op = flow.op(index);
    return op.type().equals("increment")
        && op.input(Slots.X).equals(op.output(Slots.OUT))
        && op.firstOutput(Slots.OUT)
            .filter(
                name ->
                    flow.isPersistable(name)
                        && flow.writers(name).size() == 1
                        && (op.role() == OpRole.LEARNING_RATE
                            || name.equals(PADDLE_NAME)
                            || feedsOnlyUpdates(flow, name, index)))
            .isPresent();
  }

  /** A schedule written by hand has no role, but ends in an optimizer's rate. */
  private static boolean feedsOnlyUpdates(Dataflow flow, String name, int increment) {
    Set<Integer> reached = new HashSet<>(List.of(increment));
    Deque<String> pending = new ArrayDeque<>(List.of(name));
    boolean updates = false;
    while (!pending.isEmpty()) {
      for (int reader : flow.readers(pending.pop())) {
        Op op = flow.op(reader);
        if (Optimizer.of(op).isPresent()) {
          updates = true;
        } else if (op.role().isBackward() || op.role() == OpRole.LOSS) {
          return false;
        } else if (reached.add(reader)) {
          pending.addAll(flow.writes(reader));
        }
      }
    }
    return updates;
  }
}
