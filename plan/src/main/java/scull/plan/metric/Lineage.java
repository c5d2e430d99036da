package scull.plan.metric;

import com.google.common.collect.ImmutableSet;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Collections;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.analysis.Dataflow;
import scull.ir.op.OpTraits;
import scull.ir.op.Slots;
import scull.plan.model.Model;
import scull.plan.model.Parameter;

/** Where the values of a model's forward pass come from: the data, or the weights too. */
final class Lineage {
  /** These read no more of an input than its shape. */
  private static final ImmutableSet<String> BLIND =
      ImmutableSet.of(
          "fill_any_like",
          "fill_constant",
          "fill_constant_batch_size_like",
          "fill_zeros_like",
          "shape",
          "size");

  private static final ImmutableSet<String> SPLITS = ImmutableSet.of("split", "unbind", "unstack");
  private static final int MOST_FEEDS_IN_NAME = 2;

  private final Dataflow flow;
  private final Set<String> learnt = new HashSet<>();

  Lineage(Model model) {
    flow = model.flow();
    // A forward model trains nothing yet.
    boolean trains = model.parameters().values().stream().anyMatch(Parameter::isTrained);
    model.parameters().values().stream()
        .filter(parameter -> parameter.isTrained() || !trains)
        .forEach(parameter -> learnt.add(parameter.name()));
    for (int op = 0; op < flow.size(); op++) {
      if (isForward(flow.op(op))
          && !BLIND.contains(flow.op(op).type())
          && !Collections.disjoint(learnt, flow.reads(op))) {
        learnt.addAll(flow.writes(op));
      }
    }
  }

  static boolean isForward(Op op) {
    return !op.role().isBackward() && !op.role().isUpdate();
  }

  Dataflow flow() {
    return flow;
  }

  boolean isLearnt(String name) {
    return learnt.contains(name);
  }

  Optional<Op> writer(String name) {
    return flow.writers(name).stream().map(flow::op).filter(Lineage::isForward).findFirst();
  }

  /** The first forward op of one of these types that reads it. */
  Optional<Op> reader(String name, Set<String> types) {
    return flow.readers(name).stream()
        .map(flow::op)
        .filter(op -> isForward(op) && types.contains(op.type()))
        .findFirst();
  }

  List<Long> shape(String name) {
    return flow.tensor(name).<List<Long>>map(TensorType::shape).orElse(List.of());
  }

  /** The extent of the last axis, unless that is the batch's. It is -1 if it is not known. */
  long columns(String name) {
    List<Long> shape = shape(name);
    return shape.size() < 2 ? 1 : shape.get(shape.size() - 1);
  }

  /** Whether it is the same for every sample, as the label of a negative sample is. */
  boolean isConstant(String name) {
    return writer(source(name, Lineage::copiesValues))
        .filter(op -> BLIND.contains(op.type()))
        .isPresent();
  }

  /** Those on whose values it depends, in the order of their names. */
  Set<String> feedsOf(String name) {
    Set<String> feeds = new TreeSet<>();
    Set<String> seen = new HashSet<>(Set.of(name));
    Deque<String> open = new ArrayDeque<>(seen);
    while (!open.isEmpty()) {
      String next = open.pop();
      if (flow.isFeed(next)) {
        feeds.add(next);
        continue;
      }
      for (int op : flow.writers(next)) {
        if (isForward(flow.op(op)) && !BLIND.contains(flow.op(op).type())) {
          // Of a selection, the mask or the indices give no values.
          Collection<String> read = copiesValues(flow.op(op)) ? data(flow.op(op)) : flow.reads(op);
          read.stream().filter(seen::add).forEach(open::push);
        }
      }
    }
    return feeds;
  }

  /** Such as {@code click}, or {@code goals_1} for a part of the feed {@code goals}. */
  String nameOf(String label) {
    Set<String> feeds = feedsOf(label);
    if (feeds.isEmpty() || feeds.size() > MOST_FEEDS_IN_NAME) {
      return "label";
    }
    String part = unchanged(label);
    return String.join("_", feeds)
        + writer(part).flatMap(op -> position(op, part)).map(index -> "_" + index).orElse("");
  }

  private static Optional<Long> position(Op op, String part) {
    if (SPLITS.contains(op.type())) {
      return Optional.of((long) op.outputNames().indexOf(part));
    }
    return op.type().equals("slice")
        ? op.integers("starts").reverse().stream().findFirst()
        : Optional.empty();
  }

  /** The variable of which this one is only a cast or a reshape. */
  String unchanged(String name) {
    return source(name, op -> OpTraits.has(op, OpTraits.Trait.REARRANGES));
  }

  private String source(String name, Predicate<Op> passes) {
    Set<String> seen = new HashSet<>();
    String source = name;
    while (seen.add(source)) {
      source =
          writer(source)
              .filter(passes)
              .map(Lineage::data)
              .filter(inputs -> inputs.size() == 1)
              .map(inputs -> inputs.get(0))
              .orElse(source);
    }
    return source;
  }

  private static boolean copiesValues(Op op) {
    return OpTraits.has(op, OpTraits.Trait.REARRANGES) || OpTraits.has(op, OpTraits.Trait.SELECTS);
  }

  private static List<String> data(Op op) {
    return op.input(Slots.X).isEmpty() ? op.input("Input") : op.input(Slots.X);
  }
}
