package scull.passes.speed;

import static java.util.Comparator.comparingInt;
import static java.util.Objects.requireNonNull;
import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.BasicOps;
import scull.ir.op.Slots;
import scull.ir.shape.Broadcast;
import scull.ir.shape.MatrixProduct;
import scull.ir.shape.Reshapes;
import scull.ir.shape.Shape;
import scull.passes.speed.Group.Lane;
import scull.passes.speed.Stacks.Stacked;
import scull.passes.speed.Work.Port;

/** Writes the few ops that do the work of a group. */
final class StackedOps {
  /** An operand, and the lane of the result that it goes into. */
  private record Use(Work reader, Port port, int target) {}

  private final Dataflow flow;
  private final Scope scope;
  private final Groups groups;
  private final Stacks stacks;
  private final List<Op> ops;
  private final Map<Group.Stack, Stacked> written = new HashMap<>();

  StackedOps(Dataflow flow, Scope scope, Groups groups, Stacks stacks, List<Op> ops) {
    this.flow = flow;
    this.scope = scope;
    this.groups = groups;
    this.stacks = stacks;
    this.ops = ops;
  }

  static Broadcast broadcast(Work binary) {
    return Broadcast.of(binary.op(), binary.operand(X).shape(), binary.operand(Y).shape())
        .orElseThrow();
  }

  void write(Group group) {
    stacks.inPlaceOf(group.first().op());
    if (!group.parts.isEmpty()) {
      addParts(group);
      return;
    }
    List<Stacked> results = results(group);
    for (int port = 0; port < results.size(); port++) {
      written.put(group.stacks.get(port), results.get(port));
      List<String> names = new ArrayList<>();
      List<Integer> lanes = new ArrayList<>();
      for (Work each : group.members) {
        Port result = each.results().get(port);
        if (groups.isNeeded(each, result)) {
          names.add(result.name());
          lanes.add(groups.laneOfResult(each, result).index());
        }
      }
      if (!names.isEmpty()) {
        stacks.unstack(stacks.select(results.get(port), lanes), names);
      }
    }
  }

  /** An op that is in no group. A gradient op does without the old shape of an op that was. */
  void writeAlone(int index, Tensors tensors) {
    Op op = flow.op(index);
    boolean lacksShape =
        op.firstInput(Reshapes.OLD_SHAPE)
            .map(name -> flow.before(index, name).writer())
            .filter(writer -> writer != Dataflow.ENTRY && groups.of(writer).isPresent())
            .isPresent();
    if (!lacksShape) {
      ops.add(op);
      return;
    }
    String gradient = op.input(Work.OUT_GRADIENT).get(0);
    Op forward = flow.op(flow.before(index, op.input(Reshapes.OLD_SHAPE).get(0)).writer());
    Op plain =
        Reshapes.isGradient(op)
            ? stacks.reshaping(gradient, tensors.input(forward, X).orElseThrow().declared())
            : stacks.transposing(
                gradient,
                Reshapes.order(op, tensors.output(forward, Slots.OUT).orElseThrow()).orElseThrow());
    ops.add(Scope.inPlaceOf(op, plain.withOutput(Slots.OUT, op.output(Slots.gradientOf(X)))));
  }

  private List<Stacked> results(Group group) {
    Work first = group.first();
    Op op = first.op();
    Shape shape = first.result().shape();
    return switch (first.kind()) {
      case PART ->
          List.of(
              stacks.reshape(
                  stacks.cut(first.operands().get(0).name(), first.whole(), shape.width()), shape));
      case RESHAPE -> List.of(stacks.reshape(operand(group, 0), shape));
      case TRANSPOSE -> {
        Stacked x = operand(group, 0);
        yield List.of(stacks.transpose(x, Reshapes.order(op, x.shape()).orElseThrow()));
      }
      case SUM -> List.of(addUp(addends(group), group.members.size(), shape));
      case BINARY -> binary(group);
      case PRODUCT ->
          run(
              group,
              MatrixProduct.of(op, first.operand(X).shape(), first.operand(Y).shape())
                  .orElseThrow()
                  .op(first.isGradient()));
      case ALONG_AXIS -> run(group, BasicOps.withAxesMoved(op, 1));
      case MAP -> run(group, op);
      case PART_GRADIENT -> throw new IllegalStateException("it is batched only with its sum");
    };
  }

  private List<Stacked> run(Group group, Op op) {
    return run(
        group, op, operands(group), group.first().results().stream().map(Port::shape).toList());
  }

  private List<Stacked> run(Group group, Op like, List<Stacked> operands, List<Shape> shapes) {
    Work first = group.first();
    List<Stacked> results = new ArrayList<>();
    for (int port = 0; port < shapes.size(); port++) {
      boolean isWanted = !first.results().get(port).name().equals(Var.EMPTY);
      results.add(
          isWanted
              ? stacks.declare(group.members.size(), shapes.get(port))
              : new Stacked(Var.EMPTY, 0, shapes.get(port)));
    }
    Op op = Scope.withoutRemarks(like);
    for (Map.Entry<String, List<String>> slot : bySlot(first.operands(), operands).entrySet()) {
      op = op.withInput(slot.getKey(), slot.getValue());
    }
    for (Map.Entry<String, List<String>> slot : bySlot(first.results(), results).entrySet()) {
      op = op.withOutput(slot.getKey(), slot.getValue());
    }
    stacks.add(op);
    return results;
  }

  private static Map<String, List<String>> bySlot(List<Port> ports, List<Stacked> values) {
    Map<String, List<String>> slots = new LinkedHashMap<>();
    for (int i = 0; i < ports.size(); i++) {
      slots
          .computeIfAbsent(ports.get(i).slot(), unused -> new ArrayList<>())
          .add(values.get(i).name());
    }
    return slots;
  }

  /** Both operands get the rank of the result, so that the axis of the lanes leads in each. */
  private List<Stacked> binary(Group group) {
    Work first = group.first();
    Broadcast both = broadcast(first);
    if (!both.result().hasRows()) {
      return run(group, first.op());
    }
    Map<String, Shape> padded = Map.of(X, both.x(), Y, both.y());
    if (first.op().type().equals("elementwise_add_grad")
        && first.results().size() == 1
        && both.repeats(requireNonNull(padded.get(slotOf(first.result()))))) {
      Stacked gradient = operand(group, first.operands().indexOf(first.operand(Work.OUT_GRADIENT)));
      return List.of(stacks.reshape(stacks.addRows(gradient), first.result().shape()));
    }
    List<Stacked> operands = new ArrayList<>(operands(group));
    Stacked withRows =
        operands.stream().filter(each -> each.shape().hasRows()).findFirst().orElseThrow();
    for (int i = 0; i < operands.size(); i++) {
      Shape shape = padded.getOrDefault(first.operands().get(i).slot(), both.result());
      Stacked aligned = stacks.reshape(operands.get(i), shape);
      operands.set(i, both.repeats(shape) ? stacks.repeatRow(aligned, withRows) : aligned);
    }
    List<Shape> shapes =
        first.results().stream()
            .map(port -> padded.getOrDefault(slotOf(port), both.result()))
            .toList();
    List<Stacked> results =
        run(
            group,
            Op.of(first.op().type()).with("axis", Value.of(-1)),
            operands,
            shapes.stream().map(shape -> both.repeats(shape) ? both.result() : shape).toList());
    for (int i = 0; i < results.size(); i++) {
      Stacked result =
          both.repeats(shapes.get(i)) ? stacks.addRows(results.get(i)) : results.get(i);
      results.set(i, stacks.reshape(result, first.results().get(i).shape()));
    }
    return results;
  }

  private static String slotOf(Port result) {
    return Slots.differentiated(result.slot()).orElse(result.slot());
  }

  private List<Stacked> operands(Group group) {
    return IntStream.range(0, group.first().operands().size())
        .mapToObj(position -> operand(group, position))
        .toList();
  }

  private Stacked operand(Group group, int position) {
    return stackOf(
        group.members.stream()
            .map(each -> new Use(each, each.operands().get(position), 0))
            .toList());
  }

  /** Operands that all lie in one stack, or all in their own variables. */
  private Stacked stackOf(List<Use> uses) {
    Optional<Lane> first = lane(uses.get(0));
    if (first.isPresent()) {
      return stacks.select(
          requireNonNull(written.get(first.get().stack())),
          uses.stream().map(use -> lane(use).orElseThrow().index()).toList());
    }
    Map<Dataflow.Definition, Integer> distinct = new LinkedHashMap<>();
    List<Integer> lanes = new ArrayList<>();
    for (Use use : uses) {
      Dataflow.Definition value = flow.before(use.reader().index(), use.port().name());
      distinct.putIfAbsent(value, distinct.size());
      lanes.add(distinct.get(value));
    }
    List<String> names = distinct.keySet().stream().map(Dataflow.Definition::name).toList();
    Shape shape = uses.get(0).port().shape();
    // A pull may land in a buffer at any moment, and an earlier copy would undo it.
    Stacked all =
        names.stream().anyMatch(scope.buffers()::contains)
            ? stacks.stack(names, shape)
            : stacks.once(List.copyOf(distinct.keySet()), () -> stacks.stack(names, shape));
    return stacks.select(all, lanes);
  }

  private Optional<Lane> lane(Use use) {
    return groups.lane(use.reader(), use.port());
  }

  private static List<Use> addends(Group group) {
    List<Use> uses = new ArrayList<>();
    for (int i = 0; i < group.members.size(); i++) {
      Work sum = group.members.get(i);
      for (Port addend : sum.operands()) {
        uses.add(new Use(sum, addend, i));
      }
    }
    return uses;
  }

  private Stacked addUp(List<Use> addends, int lanes, Shape shape) {
    Map<Object, List<Use>> bySource = new LinkedHashMap<>();
    for (Use use : addends) {
      Object source = lane(use).<Object>map(Lane::stack).orElse(use.port().shape());
      bySource.computeIfAbsent(source, unused -> new ArrayList<>()).add(use);
    }
    List<Stacked> whole = new ArrayList<>();
    List<List<Use>> scattered = new ArrayList<>();
    for (List<Use> uses : bySource.values()) {
      if (Stacks.isEach(targets(uses), lanes)) {
        whole.add(stacks.reshape(stackOf(uses), shape));
      } else {
        uses.sort(comparingInt(use -> lane(use).map(Lane::index).orElse(0)));
        scattered.add(uses);
      }
    }
    Stacked total = whole.isEmpty() ? null : stacks.sum(whole);
    for (List<Use> uses : scattered) {
      Stacked more = stacks.reshape(stackOf(uses), shape);
      total =
          stacks.addInto(total == null ? stacks.zeros(lanes, more) : total, targets(uses), more);
    }
    return requireNonNull(total);
  }

  private static List<Integer> targets(List<Use> uses) {
    return uses.stream().map(Use::target).toList();
  }

  /**
   * The gradients of a tensor's slices go to their places in one tensor, and not each in its own.
   */
  private void addParts(Group group) {
    Work sum = group.first();
    Shape whole = sum.result().shape();
    Set<String> rest = new LinkedHashSet<>();
    sum.operands().forEach(addend -> rest.add(addend.name()));
    Map<Long, List<Use>> byWidth = new LinkedHashMap<>();
    for (Work part : group.parts) {
      rest.remove(part.result().name());
      Port gradient = part.operands().get(0);
      long width = gradient.shape().width();
      byWidth
          .computeIfAbsent(width, unused -> new ArrayList<>())
          .add(new Use(part, gradient, (int) (part.columns().first() / width)));
    }
    boolean isAll = rest.isEmpty() && byWidth.size() == 1;
    List<String> addends = new ArrayList<>(rest);
    byWidth.forEach(
        (width, uses) -> {
          String result = isAll ? sum.result().name() : stacks.temporary("parts", whole.declared());
          stacks.join(
              addUp(uses, (int) (whole.width() / width), Shape.matrix(whole.rows(), width)),
              whole,
              result);
          addends.add(result);
        });
    if (!isAll) {
      ops.add(sum.op().withInput(X, addends));
    }
  }
}
