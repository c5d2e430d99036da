package scull.heter.cut;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Iterables;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import scull.heter.step.LinkOps;
import scull.heter.step.SubBlocks;
import scull.ir.Block;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.Slots;

/** Lays a stage's straight program out in the blocks where Paddle's HeterSectionWorker looks. */
record StageBlocks(int stage, List<Integer> replicas, String prefix) {
  /** The worker creates the variables of blocks 0 to 2, so branches and loops must come later. */
  private static final int FIRST_SUB_BLOCK = 3;

  /** In the last stage, the worker takes an op with any other role for a backward one. */
  private static final ImmutableSet<Long> FORWARD_ROLES =
      Stream.of(OpRole.FORWARD, OpRole.LOSS, OpRole.LEARNING_RATE)
          .map(role -> (long) role.code())
          .collect(toImmutableSet());

  Program layOut(Program straight) {
    boolean isFirst = stage == 0;
    boolean isLast = stage == replicas.size() - 1;
    int halves = isFirst || isLast ? 1 : 2;
    Program program =
        SubBlocks.inUse(
            SubBlocks.keepingTemporaries(straight),
            straight.blocks().size() > 1 ? FIRST_SUB_BLOCK : halves + 1);
    Edit edit = new Edit(program, prefix);
    List<Op> all = program.root().ops();
    int turn = Iterables.indexOf(all, op -> LinkOps.turnsBack(op, stage));
    List<Op> forward = half(all.subList(0, turn), true, edit);
    List<Op> backward = half(all.subList(turn, all.size()), false, edit);

    List<String> messages = new ArrayList<>();
    if (!isFirst) {
      messages.add(LinkOps.message(stage - 1, stage));
    }
    if (!isLast) {
      messages.add(LinkOps.message(stage + 1, stage));
    }
    IntStream.range(halves + 1, program.blocks().size())
        .forEach(block -> messages.add("block_" + block));
    List<String> received =
        all.stream()
            .filter(op -> op.type().equals(LinkOps.RECEIVE))
            .flatMap(op -> op.outputNames().stream())
            .distinct()
            .toList();
    List<Op> listener =
        List.of(LinkOps.listen(messages, halves, isFirst ? 0 : replicas.get(stage - 1), received));

    List<List<Op>> contents =
        isFirst
            ? List.of(joined(forward, listener), backward)
            : isLast
                ? List.of(listener, joined(forward, backward))
                : List.of(listener, forward, backward);
    List<Block> blocks = new ArrayList<>(edit.apply().blocks());
    for (int index = 0; index < contents.size(); index++) {
      blocks.set(index, blocks.get(index).withOps(contents.get(index)));
    }
    return program.withBlocks(blocks);
  }

  /**
   * The message goes last, so when a batch is back in the first stage, all its updates are made.
   */
  private static List<Op> half(List<Op> ops, boolean isForward, Edit edit) {
    List<Op> half = new ArrayList<>();
    List<Op> sending = new ArrayList<>();
    for (Op op : ops) {
      if (op.type().equals(LinkOps.SEND)) {
        sending.addAll(send(op, edit));
      } else if (!op.type().equals(LinkOps.RECEIVE)) {
        long role = op.integer(OpRole.ATTRIBUTE, -1);
        half.add(
            role >= 0 && FORWARD_ROLES.contains(role) == isForward
                ? op
                : op.withRole(isForward ? OpRole.FORWARD : OpRole.BACKWARD));
      }
    }
    return joined(half, sending);
  }

  /** X only chooses the kernel, so it must be one tensor, of a type that has a kernel. */
  private static List<Op> send(Op op, Edit edit) {
    Emitter emit = edit.emitter(OpRole.RPC);
    String sample =
        op.input(Slots.X).stream()
            .filter(name -> edit.tensor(name).dataType() == DataType.FLOAT32)
            .findFirst()
            .orElseGet(() -> emit.constant(DataType.FLOAT32, 0, 1));
    emit.add(op.withInput(Slots.X, sample));
    return emit.take();
  }

  private static List<Op> joined(List<Op> first, List<Op> second) {
    return ImmutableList.<Op>builder().addAll(first).addAll(second).build();
  }
}
