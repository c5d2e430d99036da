package scull.verify.symbolic;

import static scull.ir.op.Slots.X;
import static scull.ir.op.Slots.Y;

import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.Op;
import scull.ir.Slot;
import scull.ir.Var;
import scull.ir.op.BasicOps;
import scull.ir.op.OpTraits;
import scull.ir.op.Slots;
import scull.ir.shape.Broadcast;
import scull.ir.shape.MatrixProduct;
import scull.ir.shape.Shape;

/** Runs an op on stacks as one op on each lane, if it keeps the lanes apart. */
record LaneOps(Forms forms) {
  private static final Set<String> DATA = Set.of(X, Slots.OUT, Slots.gradientOf(Slots.OUT));
  private static final Set<String> REDUCTIONS =
      Set.of("reduce_sum", "reduce_mean", "reduce_max", "reduce_min");

  /**
   * @param in stacks of as many lanes, by slot
   * @return the results, by the names of their variables
   */
  Optional<Map<String, Stack>> run(Op op, Map<String, List<Stack>> in) {
    if (in.values().stream().anyMatch(List::isEmpty)) {
      return Optional.empty();
    }
    List<Stack> all = in.values().stream().flatMap(List::stream).toList();
    Op ofLane = ofLane(op, in, all).orElse(null);
    if (ofLane == null) {
      return Optional.empty();
    }
    Map<String, List<Shaped>> results = new LinkedHashMap<>();
    for (int lane = 0; lane < all.get(0).size(); lane++) {
      if (!addResults(ofLane, in, lane, results)) {
        return Optional.empty();
      }
    }
    Map<String, Stack> stacks = new LinkedHashMap<>();
    results.forEach(
        (name, lanes) ->
            stacks.put(
                name,
                new Stack(
                    List.copyOf(Lists.transform(lanes, Shaped::term)), lanes.get(0).shape())));
    return Optional.of(stacks).filter(found -> found.size() == op.outputNames().size());
  }

  private static Optional<Op> ofLane(Op op, Map<String, List<Stack>> in, List<Stack> all) {
    String type = OpTraits.forwardType(op).orElse(op.type());
    Shape shape = in.getOrDefault(X, all).get(0).shape();
    boolean areAlike = all.stream().allMatch(each -> each.shape().equals(shape));
    if (Broadcast.covers(op) || MatrixProduct.covers(op)) {
      // Paddle lines up the last axes, so the first is that of the lanes only if the ranks agree.
      return Optional.of(op)
          .filter(unused -> !type.equals("mul") && in.containsKey(X) && in.containsKey(Y))
          .filter(unused -> op.integer("axis", -1) == -1)
          .filter(unused -> all.stream().allMatch(each -> each.shape().rank() == shape.rank()));
    }
    if (!DATA.containsAll(in.keySet())) {
      return Optional.empty();
    }
    if (OpTraits.has(type, OpTraits.Trait.MAPS)) {
      return Optional.of(op).filter(unused -> areAlike);
    }
    List<Long> axes = BasicOps.axes(op);
    boolean isAlongAxes =
        type.equals("softmax")
            ? areAlike
            : in.containsKey(X)
                && (type.equals("concat") || (REDUCTIONS.contains(type) && !op.flag("reduce_all")));
    return isAlongAxes
            && !axes.isEmpty()
            && axes.stream().allMatch(axis -> axis != 0 && Math.abs(axis) <= shape.rank())
        ? Optional.of(BasicOps.withAxesMoved(op, -1))
        : Optional.empty();
  }

  private boolean addResults(
      Op op, Map<String, List<Stack>> in, int lane, Map<String, List<Shaped>> results) {
    Map<String, Shaped> operands = new HashMap<>();
    Map<String, List<Term>> terms = new HashMap<>();
    in.forEach(
        (slot, stacks) -> {
          operands.put(slot, stacks.get(0).lane(lane));
          terms.put(slot, Lists.transform(stacks, stack -> stack.lanes().get(lane)));
        });
    Map<String, Shaped> formed = forms.covers(op) ? forms.of(op, operands) : Map.of();
    Term call = formed.isEmpty() ? forms.algebra().call(op, terms) : null;
    for (Slot slot : op.outputs()) {
      for (int i = 0; i < slot.arguments().size(); i++) {
        String name = slot.arguments().get(i);
        if (name.equals(Var.EMPTY)) {
          continue;
        }
        int index = i;
        Optional<Shaped> result =
            call == null
                ? Optional.ofNullable(formed.get(slot.name()))
                : shape(op, in, slot.name(), index)
                    .map(
                        shape ->
                            new Shaped(forms.algebra().result(call, slot.name(), index), shape));
        if (result.isEmpty()) {
          return false;
        }
        results.computeIfAbsent(name, unused -> new ArrayList<>()).add(result.get());
      }
    }
    return true;
  }

  /** That of a result of an op that has no other form. */
  private static Optional<Shape> shape(Op op, Map<String, List<Stack>> in, String slot, int index) {
    List<Stack> all = in.values().stream().flatMap(List::stream).toList();
    List<Stack> x = in.getOrDefault(X, all);
    Shape first = x.get(0).shape();
    if (MatrixProduct.covers(op)
        || (Broadcast.covers(op) && !all.stream().allMatch(each -> each.shape().equals(first)))) {
      return Optional.empty();
    }
    if (!slot.equals(Slots.OUT)) {
      return index < x.size() ? Optional.of(x.get(index).shape()) : Optional.empty();
    }
    List<Integer> axes = BasicOps.axes(op).stream().map(first::axis).toList();
    if (op.type().equals("concat")) {
      int axis = axes.get(0);
      return x.stream()
              .allMatch(
                  each -> each.shape().rank() == first.rank() && each.shape().extent(axis) > 0)
          ? Optional.of(
              first.with(axis, x.stream().mapToLong(each -> each.shape().extent(axis)).sum()))
          : Optional.empty();
    }
    if (!REDUCTIONS.contains(op.type())) {
      return Optional.of(first);
    }
    List<Long> extents = new ArrayList<>();
    for (int axis = 0; axis < first.rank(); axis++) {
      if (!axes.contains(axis) || op.flag("keep_dim")) {
        extents.add(axes.contains(axis) ? 1 : first.extent(axis));
      }
    }
    return Optional.of(Shape.of(extents));
  }
}
