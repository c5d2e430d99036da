package scull.heter.transfer;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import scull.heter.step.LinkOps;
import scull.heter.step.Placement;
import scull.heter.step.Step;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.passes.Pass;
import scull.passes.Role;
import scull.passes.serve.PruneBlocks;
import scull.plan.ProgramPlan;
import scull.plan.spec.Device;

/**
 * Turns a placed program into one straight program for each stage, with its messages as ops.
 *
 * <pre>
 * a = relu(X: x) {pipeline_stage: 0}       stage-0:  a = relu(X: x)
 * b = tanh(X: a) {pipeline_stage: 1}   =>            send_and_recv(X: [a])
 *                                          stage-1:  a = pipeline_receive()
 *                                                    b = tanh(X: a)
 * </pre>
 *
 * Each stage gets its own copy of the constants that it needs.
 */
public record Transfer(ProgramPlan plan) implements Pass {
  static final DiagnosticType NOT_PLACED =
      DiagnosticType.warning(
          "not-placed",
          "no op has a stage, so there is nothing to transfer",
          "run the pass place first");
  static final DiagnosticType RESERVED =
      DiagnosticType.error(
          "reserved-name",
          "Paddle's pipeline needs the name \"%s\" for itself",
          "rename that variable");

  @Override
  public ImmutableList<Role> apply(ImmutableList<Role> roles, Diagnostics diagnostics) {
    return roles.stream()
        .flatMap(role -> split(role, diagnostics).stream())
        .collect(toImmutableList());
  }

  public static String roleName(int stage) {
    return "stage-" + stage;
  }

  private List<Role> split(Role role, Diagnostics diagnostics) {
    List<Device> devices = Placement.devices(role.main());
    if (devices.size() < 2) {
      diagnostics.report(NOT_PLACED.with());
      return List.of(role);
    }
    Step step = Step.of(plan.model(), role.main());
    if (step.flow().var(LinkOps.MICROBATCH).isPresent()) {
      diagnostics.report(RESERVED.with(LinkOps.MICROBATCH));
    }
    Boundaries boundaries = new Boundaries(step, diagnostics);
    List<BitSet> ops = Stream.generate(BitSet::new).limit(devices.size()).toList();
    for (int op = 0; op < step.size(); op++) {
      if (!step.isConstant(op)) {
        ops.get(boundaries.stage(op)).set(op);
      } else if (isResult(step, op)) {
        ops.get(devices.size() - 1).set(op);
      }
    }
    return IntStream.range(0, devices.size())
        .mapToObj(
            stage ->
                new Role(
                    roleName(stage),
                    program(step, boundaries, stage, ops.get(stage), devices.get(stage)),
                    role.startup()))
        .toList();
  }

  /** A constant that no op needs, but that the user may read. */
  private boolean isResult(Step step, int op) {
    return step.flow().writes(op).stream()
        .anyMatch(
            name ->
                plan.model().kept().contains(name)
                    || (step.flow().isPersistable(name) && step.flow().readers(name).isEmpty()));
  }

  private Program program(Step step, Boundaries boundaries, int stage, BitSet own, Device device) {
    BitSet forward = new BitSet();
    own.stream().filter(op -> !step.isBackward(op)).forEach(forward::set);
    addConstants(step, forward);
    BitSet backward = (BitSet) own.clone();
    addConstants(step, backward);
    backward.andNot(forward);
    IntFunction<Op> copy =
        op ->
            step.isConstant(op)
                ? new Placement(stage, Placement.Reason.CONSTANT).mark(step.op(op), device)
                : step.op(op);

    boolean isLast = stage == boundaries.stageCount() - 1;
    List<Op> ops = new ArrayList<>();
    if (stage > 0) {
      ops.add(LinkOps.receive(stage - 1, stage, boundaries.link(stage - 1, stage).names()));
    }
    forward.stream().mapToObj(copy).forEach(ops::add);
    if (!isLast) {
      ops.add(LinkOps.send(stage, stage + 1, boundaries.link(stage, stage + 1).names()));
    }
    ops.add(
        LinkOps.receive(
            stage + 1, stage, isLast ? List.of() : boundaries.link(stage + 1, stage).names()));
    backward.stream().mapToObj(copy).forEach(ops::add);
    if (stage > 0) {
      ops.add(LinkOps.send(stage, stage - 1, boundaries.link(stage, stage - 1).names()));
    }
    Block root = step.program().root();
    // Only the first stage is fed, and so only it keeps feeds that no op mentions.
    List<Var> vars =
        stage == 0 || step.program().blocks().size() > 1
            ? root.vars()
            : mentioned(ops, step.flow());
    if (stage > 0) {
      vars =
          Lists.transform(
              vars, var -> var.is(Var.Flag.FEED) ? var.with(Var.Flag.FEED, false) : var);
    }
    return PruneBlocks.tidy(step.program().withRoot(root.withOps(ops).withVars(vars)));
  }

  private static List<Var> mentioned(List<Op> ops, Dataflow whole) {
    return ops.stream()
        .flatMap(op -> Stream.concat(op.distinctInputs().stream(), op.distinctOutputs().stream()))
        .distinct()
        .flatMap(name -> whole.var(name).stream())
        .toList();
  }

  private static void addConstants(Step step, BitSet ops) {
    for (int op = ops.length() - 1; op >= 0; op = ops.previousSetBit(op - 1)) {
      step.predecessors(op).stream().filter(step::isConstant).forEach(ops::set);
    }
  }
}
