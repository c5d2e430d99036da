package scull.passes.ids;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;

/**
 * An input of a {@code concat} that has one row of a remote table for each sample: that of a fed
 * id, or the sum over a fed sequence. Nothing else reads the values on its way, or on its
 * gradient's.
 *
 * @param between the ops from the pull to the concat, and those from its gradient to the push
 */
record PooledSlot(
    String ids,
    long width,
    int pull,
    String pulled,
    int push,
    String pushed,
    List<Integer> between) {
  private static final String POOL = "sequence_pool";
  private static final String RESHAPE = "reshape2";

  /**
   * @param split the concat's gradient op
   */
  static Optional<PooledSlot> find(
      Dataflow flow,
      RemoteLists lists,
      Set<String> kept,
      int concat,
      int split,
      String input,
      String gradient) {
    List<Integer> between = new ArrayList<>();
    List<String> values = new ArrayList<>(List.of(input, gradient));
    String pulled = input;
    int pull = flow.before(concat, pulled).writer();
    while (pull != Dataflow.ENTRY && isOnTheWay(flow.op(pull))) {
      between.add(pull);
      pulled = flow.op(pull).input(Slots.X).get(0);
      values.add(pulled);
      values.addAll(flow.writes(pull));
      pull = flow.before(pull, pulled).writer();
    }
    if (pull == Dataflow.ENTRY
        || Pull.of(flow.op(pull)).isEmpty()
        || lists.placeOf(pull, pulled).isEmpty()) {
      return Optional.empty();
    }
    String ids = lists.idsOf(pull, pulled).orElseThrow();
    List<TensorType> table = flow.tensor(new Pull(flow.op(pull)).table()).stream().toList();
    List<Op> forward = between.stream().map(flow::op).toList();
    if (table.isEmpty() || !givesOneRow(flow, ids, forward, input, table.get(0).shape().get(1))) {
      return Optional.empty();
    }

    String pushed = gradient;
    for (Op op : forward) {
      List<Integer> readers = flow.readers(pushed);
      if (readers.size() != 1 || !differentiates(flow.op(readers.get(0)), op)) {
        return Optional.empty();
      }
      between.add(readers.get(0));
      pushed = flow.op(readers.get(0)).output(Slots.gradientOf(Slots.X)).get(0);
      values.add(pushed);
    }
    List<Integer> readers = flow.readers(pushed);
    if (readers.size() != 1
        || !pushesTo(flow.op(readers.get(0)), flow.op(pull))
        || !lists.idsOf(readers.get(0), pushed).equals(Optional.of(ids))) {
      return Optional.empty();
    }
    int push = readers.get(0);
    Set<Integer> ends = Set.of(pull, concat, split, push);
    for (String name : values) {
      boolean isPrivate =
          !kept.contains(name)
              && !flow.isPersistable(name)
              && flow.writers(name).size() == (name.equals(pushed) ? 2 : 1)
              && flow.readers(name).stream()
                  .allMatch(op -> ends.contains(op) || between.contains(op));
      if (!isPrivate) {
        return Optional.empty();
      }
    }
    return Optional.of(
        new PooledSlot(ids, table.get(0).shape().get(1), pull, pulled, push, pushed, between));
  }

  private static boolean isOnTheWay(Op op) {
    return (op.type().equals(RESHAPE)
            ? !op.integers("shape").contains(0L)
            : op.type().equals(POOL)
                && op.text("pooltype").equals("SUM")
                && op.number("pad_value", 0) == 0)
        && op.inputNames().size() == 1;
  }

  /**
   * @param forward the ops on the way, from the last to the first
   */
  private static boolean givesOneRow(
      Dataflow flow, String ids, List<Op> forward, String input, long width) {
    TensorType type = flow.tensor(ids).orElse(TensorType.of(DataType.FLOAT32));
    List<Long> row = List.of(TensorType.UNKNOWN, width);
    long pools = forward.stream().filter(op -> op.type().equals(POOL)).count();
    return flow.isFeed(ids)
        && flow.writers(ids).isEmpty()
        && type.dataType() == DataType.INT64
        && type.shape().equals(List.of(TensorType.UNKNOWN, 1L))
        && type.lodLevel() == pools
        && (pools == 0 || (pools == 1 && forward.get(forward.size() - 1).type().equals(POOL)))
        && flow.tensor(input).filter(found -> found.shape().equals(row)).isPresent()
        && forward.stream()
            .limit(1)
            .allMatch(last -> last.type().equals(POOL) || last.integers("shape").equals(row));
  }

  private static boolean differentiates(Op gradient, Op op) {
    return gradient.type().equals(op.type() + "_grad")
        && gradient.output(Slots.gradientOf(Slots.X)).size() == 1
        && (op.type().equals(POOL)
            ? gradient.input(Slots.X).equals(op.input(Slots.X))
                && gradient.text("pooltype").equals("SUM")
            : gradient.input("XShape").equals(op.output("XShape")));
  }

  private static boolean pushesTo(Op push, Op pull) {
    return push.type().equals(RemoteOps.PUSH) && RemoteOps.tableId(push) == RemoteOps.tableId(pull);
  }
}
