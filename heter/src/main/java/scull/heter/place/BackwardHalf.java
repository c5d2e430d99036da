package scull.heter.place;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterables;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.stream.Stream;
import scull.heter.step.Placement;
import scull.heter.step.Placement.Reason;
import scull.heter.step.Step;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.op.BasicOps;
import scull.ir.op.Lookup;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.plan.ProgramPlan;
import scull.plan.spec.Device;

/**
 * Places the backward half, once the forward half is placed. It runs from the last stage to the
 * first, so an op may be in no later stage than any backward op that it depends on.
 */
final class BackwardHalf {
  private final ProgramPlan plan;
  private final Step step;
  private final List<Device> devices;
  private final Map<Integer, Placement> placed;
  private final Edit edit;

  /** For an op that needs no gradient, the latest stage that needs it. */
  private final int[] wanted;

  /**
   * @param forward the forward ops' places, by position
   */
  BackwardHalf(ProgramPlan plan, Step step, List<Device> devices, Map<Integer, Placement> forward) {
    this.plan = plan;
    this.step = step;
    this.devices = devices;
    this.placed = new HashMap<>(forward);
    this.edit = new Edit(step.program(), plan.names().prefix());
    this.wanted = new int[step.size()];
  }

  /** The program with every op marked, but for the constants. */
  Program place(Map<Integer, Integer> forwardOfGradient) {
    for (int op = 0; op < step.size(); op++) {
      if (step.isBackward(op)) {
        follow(op, Optional.ofNullable(forwardOfGradient.get(op)));
      }
    }
    for (int op = step.size() - 1; op >= 0; op--) {
      if (step.isConstant(op)) {
        continue;
      }
      Placement placement = placed.getOrDefault(op, new Placement(wanted[op], Reason.CONSUMER));
      if (step.op(op).type().equals(RemoteOps.PUSH)) {
        edit.replace(op, pushes(op));
      } else if (placement.reason() == Reason.PARTS_MEET && isSumOfGradients(op)) {
        edit.replace(op, sums(op, placement));
      } else {
        edit.replace(op, List.of(marked(step.op(op), placement)));
        step.predecessors(op).forEach(earlier -> want(earlier, placement.stage()));
      }
    }
    return edit.apply();
  }

  private void follow(int op, Optional<Integer> forward) {
    OptionalInt meeting =
        step.predecessors(op).stream()
            .filter(earlier -> step.isBackward(earlier) && placed.containsKey(earlier))
            .mapToInt(this::stage)
            .min();
    if (forward.isPresent() && stage(forward.get()) <= meeting.orElse(Integer.MAX_VALUE)) {
      placed.put(op, new Placement(stage(forward.get()), Reason.GRADIENT));
    } else if (meeting.isPresent()) {
      placed.put(op, new Placement(meeting.getAsInt(), Reason.PARTS_MEET));
    }
  }

  private boolean isSumOfGradients(int index) {
    Op op = step.op(index);
    return BasicOps.isSum(op)
        && op.input(Slots.X).stream()
            .map(part -> step.flow().before(index, part))
            .allMatch(
                part ->
                    placed.containsKey(part.writer())
                        && step.isBackward(part.writer())
                        && step.obstacle(part).isEmpty());
  }

  /** Adds up on the way back, so that no link carries two parts of one gradient. */
  private List<Op> sums(int index, Placement last) {
    Op sum = step.op(index);
    ListMultimap<Integer, String> parts =
        MultimapBuilder.treeKeys(Comparator.<Integer>reverseOrder()).arrayListValues().build();
    sum.input(Slots.X)
        .forEach(part -> parts.put(stage(step.flow().before(index, part).writer()), part));
    List<Op> ops = new ArrayList<>();
    List<String> carried = new ArrayList<>();
    for (int stage : parts.keySet()) {
      carried.addAll(parts.get(stage));
      if (stage > last.stage() && carried.size() > 1) {
        String partial = edit.temporary("partial_sum", edit.tensor(carried.get(0)));
        ops.add(
            marked(
                sum.withInput(Slots.X, carried)
                    .withOutput(Slots.OUT, partial)
                    .with(Op.ROLE_VARS, Value.texts(List.of())),
                new Placement(stage, Reason.PARTIAL_SUM)));
        carried = new ArrayList<>(List.of(partial));
      }
    }
    ops.add(marked(ops.isEmpty() ? sum : sum.withInput(Slots.X, carried), last));
    step.predecessors(index).forEach(earlier -> want(earlier, last.stage()));
    return ops;
  }

  /** One push for each stage that looks the table up, so that neither ids nor rows need travel. */
  private List<Op> pushes(int index) {
    Op push = step.op(index);
    List<String> gradients = RemoteOps.gradients(push);
    ListMultimap<Integer, Integer> slots = MultimapBuilder.treeKeys().arrayListValues().build();
    for (int slot = 0; slot < gradients.size(); slot++) {
      slots.put(pushingStage(index, RemoteOps.ids(push).get(slot), gradients.get(slot)), slot);
    }
    List<Op> ops = new ArrayList<>();
    for (int stage : slots.keySet()) {
      Op part = RemoteOps.withSlots(push, slots.get(stage));
      for (String name : Iterables.concat(part.inputNames(), part.outputNames())) {
        want(step.flow().before(index, name).writer(), stage);
      }
      ops.add(marked(part, new Placement(stage, Reason.PUSH)));
    }
    return ops;
  }

  private int pushingStage(int push, String ids, String gradient) {
    Dataflow flow = step.flow();
    int ready =
        Stream.of(ids, gradient)
            .map(name -> flow.before(push, name).writer())
            .filter(op -> placed.containsKey(op) && step.isBackward(op))
            .mapToInt(this::stage)
            .min()
            .orElse(devices.size() - 1);
    // Ids may have been cast or reshaped for the push.
    Dataflow.Definition origin = flow.before(push, ids);
    while (origin.writer() != Dataflow.ENTRY
        && step.isBackward(origin.writer())
        && !flow.reads(origin.writer()).isEmpty()) {
      origin = flow.before(origin.writer(), flow.reads(origin.writer()).iterator().next());
    }
    int table = RemoteOps.tableId(step.op(push));
    int stage =
        flow.readers(origin).stream()
            .filter(
                op ->
                    step.isForward(op)
                        && Lookup.forward(step.op(op))
                            .flatMap(lookup -> plan.remote(lookup.table()))
                            .filter(each -> each.id() == table)
                            .isPresent())
            .mapToInt(this::stage)
            .filter(each -> each <= ready)
            .max()
            .orElse(ready);
    // On any other device, Paddle's kernel never copies the gradients to the host.
    return devices.subList(0, stage + 1).lastIndexOf(Device.CPU);
  }

  private void want(int op, int stage) {
    if (op != Dataflow.ENTRY) {
      wanted[op] = Math.max(wanted[op], stage);
    }
  }

  private int stage(int op) {
    return requireNonNull(placed.get(op)).stage();
  }

  private Op marked(Op op, Placement placement) {
    return placement.mark(op, devices.get(placement.stage()));
  }
}
