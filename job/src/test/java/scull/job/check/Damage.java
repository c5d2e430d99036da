package scull.job.check;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.Value;
import scull.ir.op.Lookup;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;
import scull.ir.op.RemoteOps;

/** One way to break an op of a role's main program. Each changes what the job does. */
enum Damage {
  SWAP_SEND_ORDER(
      op -> op.type().equals("send") && op.input("X").size() > 1 && !isSymmetric(op),
      op -> op.withInput("X", swapEnds(op.input("X")))),
  WRONG_TABLE_ID(op -> op.attribute("table_id").isPresent(), op -> increased(op, "table_id")),
  WRONG_WIDTH(is(RemoteOps.PUSH), op -> increased(op, "size")),
  WRONG_LAYOUT(is(RemoteOps.PUSH), op -> op.with("use_cvm_op", Value.of(!op.flag("use_cvm_op")))),
  WRONG_SERVER(
      op -> op.texts("epmap").contains("server-0:0") && !op.input("X").toString().contains("tick"),
      op ->
          op.with(
              "epmap", Value.texts(Collections.nCopies(op.texts("epmap").size(), "server-1:0")))),
  CHANGE_PADDING(
      Damage::mindsPadding,
      op -> op.with("padding_idx", Value.of(op.integer("padding_idx", -1) + 2))),
  SWAP_LOOKUP_OUTPUTS(
      op ->
          op.type().equals(RemoteOps.PULL)
              && !RemoteOps.ids(op).equals(swapEnds(RemoteOps.ids(op))),
      op -> op.withOutput("Outputs", swapEnds(op.output("Outputs")))),
  CHANGE_ATTRIBUTE(
      op -> changeable(op).isPresent(), op -> increased(op, changeable(op).orElseThrow())),
  MISSPELL_ATTRIBUTE(
      op -> op.type().equals("send") || op.type().startsWith("distributed_"),
      op -> op.with("tableid", Value.of(1))),
  RETYPE_ATTRIBUTE(
      op -> op.attribute("table_id").isPresent(),
      op -> op.with("table_id", Value.of(op.integer("table_id", 0)))),
  DROP_TRANSFERRED_VALUE(
      op -> op.texts("send_var_name").size() > 1,
      op ->
          op.with(
              "send_var_name",
              Value.texts(op.texts("send_var_name").subList(1, op.texts("send_var_name").size())))),
  RESTORE_BATCH_FACTOR(
      is(RemoteOps.PUSH),
      op ->
          op.withInput("Ids", withoutLast(RemoteOps.ids(op)))
              .withOutput("Outputs", withoutLast(op.output("Outputs")))
              .with(
                  "slots",
                  Value.ints(Lists.transform(withoutLast(op.integers("slots")), Long::intValue)))),
  MUTE_RECV(is("recv"), op -> op.with("do_not_run", Value.of(1))),
  DROP_PUSH(is(RemoteOps.PUSH), 0),
  DROP_SEND(is("send"), 0),
  DROP_RECV(is("recv"), 0),
  DROP_TRANSFER(is("send_and_recv"), 0),
  DROP_BARRIER(op -> op.type().endsWith("_barrier"), 0),
  DROP_OPTIMIZER(op -> Optimizer.of(op).isPresent(), 0),
  PUSH_TWICE(is(RemoteOps.PUSH), 2),
  SEND_TWICE(op -> op.type().equals("send") && !op.flag("is_sparse"), 2),
  MOVE_PAST_READER((ops, index) -> movedPastReader(ops, index));

  @SuppressWarnings("ImmutableEnumChecker") // The lambdas hold no state.
  private final BiFunction<List<Op>, Integer, Optional<List<Op>>> edit;

  Damage(BiFunction<List<Op>, Integer, Optional<List<Op>>> edit) {
    this.edit = edit;
  }

  Damage(Predicate<Op> fits, UnaryOperator<Op> change) {
    this(
        (ops, index) ->
            Optional.of(ops.get(index))
                .filter(fits)
                .map(op -> replaced(ops, index, List.of(change.apply(op)))));
  }

  Damage(Predicate<Op> fits, int copies) {
    this(
        (ops, index) ->
            Optional.of(ops.get(index))
                .filter(fits)
                .map(op -> replaced(ops, index, Collections.nCopies(copies, op))));
  }

  /** The ops of a block with one of them damaged; empty if this does not apply to that op. */
  Optional<List<Op>> apply(List<Op> ops, int index) {
    return edit.apply(ops, index);
  }

  private static Predicate<Op> is(String type) {
    return op -> op.type().equals(type);
  }

  /** A sparse gradient op ignores its padding, and so does a push of one constant id. */
  private static boolean mindsPadding(Op op) {
    return Lookup.forward(op).isPresent()
        || (op.type().startsWith("distributed_") && !RemoteOps.ids(op).get(0).contains("constant"));
  }

  /** Names travel on the classic runtime, so there the order counts only between servers. */
  private static boolean isSymmetric(Op send) {
    return send.input("X").equals(swapEnds(send.input("X")))
        || (!send.texts("epmap").isEmpty()
            && send.texts("epmap").equals(swapEnds(send.texts("epmap"))));
  }

  private static Optional<String> changeable(Op op) {
    return Stream.of(
            "scale",
            "beta1",
            "epsilon",
            "x_num_col_dims",
            "max_norm",
            "num_thresholds",
            "ignore_index")
        .filter(name -> op.attribute(name).isPresent())
        .findFirst()
        .or(() -> Optional.of("axis").filter(name -> op.type().startsWith("concat")));
  }

  private static Op increased(Op op, String name) {
    return op.attribute(name).orElse(null) instanceof Value.Float32 number
        ? op.with(name, Value.of(number.value() + 1))
        : op.with(name, Value.of((int) op.integer(name, 0) + 1));
  }

  /** Only for a temporary that is written once, and that its reader needs. */
  private static Optional<List<Op>> movedPastReader(List<Op> ops, int index) {
    Op moved = ops.get(index);
    List<String> results =
        moved.type().equals(RemoteOps.PULL) ? moved.output("Outputs") : moved.output("Out");
    for (int reader = index + 1;
        reader < ops.size() && Collections.disjoint(results, moved.inputNames());
        reader++) {
      Op op = ops.get(reader);
      if (!Collections.disjoint(op.inputNames(), results)) {
        boolean needs =
            OpTraits.forwardType(op).isEmpty()
                && !op.type().equals("send_and_recv")
                && op.text("scull_segment").equals(moved.text("scull_segment"));
        List<Op> changed = new ArrayList<>(ops);
        Collections.rotate(changed.subList(index, reader + 1), -1);
        return Optional.of(changed).filter(unused -> needs).map(List::copyOf);
      }
    }
    return Optional.empty();
  }

  private static List<Op> replaced(List<Op> ops, int index, List<Op> with) {
    return ImmutableList.copyOf(
        Iterables.concat(ops.subList(0, index), with, ops.subList(index + 1, ops.size())));
  }

  private static List<String> swapEnds(List<String> names) {
    List<String> swapped = new ArrayList<>(names);
    Collections.swap(swapped, 0, names.size() - 1);
    return swapped;
  }

  private static <T> List<T> withoutLast(List<T> items) {
    return items.subList(0, items.size() - 1);
  }
}
