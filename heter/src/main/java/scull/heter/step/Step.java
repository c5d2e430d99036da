package scull.heter.step;

import com.google.common.base.Ascii;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.VarType;
import scull.ir.analysis.Dataflow;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.plan.model.Model;

/**
 * A training step as a pipeline sees it: constants, a forward half and a backward half. The
 * backward half holds the gradients, the updates, and whatever depends on either.
 */
public final class Step {
  private static final ImmutableSet<DataType> TRAVELLING =
      ImmutableSet.of(
          DataType.FLOAT32, DataType.FLOAT64, DataType.INT32, DataType.INT64, DataType.BOOL);

  private final Model model;
  private final Program program;
  private final Dataflow flow;
  private final BitSet constant = new BitSet();
  private final BitSet backward = new BitSet();

  private final List<List<Integer>> predecessors = new ArrayList<>();

  /** The analysis of a program that derives from the model's. */
  public static Step of(Model model, Program program) {
    Step known = program.analysis(Step.class, unused -> new Step(model, program));
    return known.model.equals(model) ? known : new Step(model, program);
  }

  private Step(Model model, Program program) {
    this.model = model;
    this.program = program;
    this.flow =
        Dataflow.of(program.withRootOps(Lists.transform(program.root().ops(), Step::readingOnly)));
    findConstants();
    for (int op = 0; op < flow.size(); op++) {
      Op each = op(op);
      predecessors.add(Lists.transform(flow.dependencies(op), Dataflow.Dependency::op));
      backward.set(
          op,
          !constant.get(op)
              && (each.role().isBackward()
                  || each.role() == OpRole.RPC
                  || Optimizer.changesWeights(each)
                  || OpTraits.forwardType(each).isPresent()
                  || predecessors(op).stream().anyMatch(backward::get)));
    }
  }

  /** A push lists its gradients as outputs, but Scull's pushes leave them as they are. */
  private static Op readingOnly(Op op) {
    return op.type().equals(RemoteOps.PUSH)
        ? Op.of(op.type())
            .withInput(
                Slots.X, ImmutableList.copyOf(Iterables.concat(op.inputNames(), op.outputNames())))
        : op;
  }

  /** Starts from every op that could be a constant, and drops those that touch a varying name. */
  private void findConstants() {
    Deque<Integer> dropped = new ArrayDeque<>();
    for (int op = 0; op < flow.size(); op++) {
      if (mayBeConstant(op)) {
        constant.set(op);
      } else {
        dropped.add(op);
      }
    }
    Set<String> varying = new HashSet<>();
    while (!dropped.isEmpty()) {
      int op = dropped.remove();
      // A copy of a constant leaves only the last version of its variable behind.
      List<String> touched = new ArrayList<>(flow.writes(op));
      for (String name : flow.reads(op)) {
        if (flow.atExit(name).writer() >= op) {
          touched.add(name);
        }
      }
      touched.removeIf(name -> !varying.add(name));
      for (String name : touched) {
        for (int other : Iterables.concat(flow.readers(name), flow.writers(name))) {
          if (constant.get(other)) {
            constant.clear(other);
            dropped.add(other);
          }
        }
      }
    }
  }

  private boolean mayBeConstant(int index) {
    Op op = op(index);
    boolean isSchedule = op.role() == OpRole.LEARNING_RATE;
    return (isSchedule || OpTraits.isPure(op))
        && !OpTraits.has(op, OpTraits.Trait.RANDOM)
        && flow.reads(index).stream()
            .allMatch(
                name ->
                    !isParameter(name)
                        && (flow.before(index, name).writer() != Dataflow.ENTRY
                            || (flow.isPersistable(name)
                                && (isSchedule || flow.writers(name).isEmpty()))))
        && flow.writes(index).stream().noneMatch(this::isParameter);
  }

  public Program program() {
    return program;
  }

  /** The dataflow, in which a push only reads. */
  public Dataflow flow() {
    return flow;
  }

  public int size() {
    return flow.size();
  }

  public Op op(int index) {
    return program.root().ops().get(index);
  }

  /** The earlier ops that must stay ahead of this one. */
  public List<Integer> predecessors(int op) {
    return predecessors.get(op);
  }

  /** Whether any stage can work the op out for itself. Rate schedules count. */
  public boolean isConstant(int op) {
    return constant.get(op);
  }

  public boolean isBackward(int op) {
    return backward.get(op);
  }

  public boolean isForward(int op) {
    return !constant.get(op) && !backward.get(op);
  }

  public boolean isParameter(String name) {
    return model.parameters().containsKey(name);
  }

  /** Whether the variable lasts from step to step and changes, yet no table shares it. */
  public boolean isState(String name) {
    List<Integer> writers = flow.writers(name);
    return flow.isPersistable(name)
        && !isParameter(name)
        && !writers.isEmpty()
        && !isConstant(writers.get(0));
  }

  /** The feeds and computed values that an op needs, and that would have to be sent to it. */
  public List<Dataflow.Definition> inputs(int op) {
    return flow.needs(op).stream()
        .filter(name -> !flow.isPersistable(name))
        .map(name -> flow.before(op, name))
        .filter(
            value ->
                value.writer() == Dataflow.ENTRY
                    ? flow.isFeed(value.name())
                    : !isConstant(value.writer()))
        .toList();
  }

  /** Why Paddle cannot send this value to another stage; empty if it can. */
  public Optional<String> obstacle(Dataflow.Definition value) {
    VarType type = flow.var(value.name()).orElseThrow().type();
    if (type.kind() != VarType.Kind.LOD_TENSOR || type.tensor().isEmpty()) {
      return Optional.of(
          "it is a " + Ascii.toLowerCase(type.kind().name()) + ", and only dense tensors travel");
    }
    DataType elements = type.tensor().get().dataType();
    if (!TRAVELLING.contains(elements)) {
      return Optional.of(
          "it holds "
              + elements.label()
              + ", and only float32, float64, int32, int64 and bool travel");
    }
    if (value.writer() == Dataflow.ENTRY) {
      return Optional.empty();
    }
    Op writer = op(value.writer());
    if (writer.output("XShape").contains(value.name())) {
      return Optional.of("it has a shape but no data");
    }
    boolean mayBeUnset =
        writer.type().equals("conditional_block")
            && flow.writers(value.name()).stream()
                .allMatch(op -> op(op).type().equals(writer.type()));
    return mayBeUnset
        ? Optional.of("it is unset whenever its branch is not taken")
        : Optional.empty();
  }
}
