package scull.heter.place;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import scull.heter.step.Estimates;
import scull.heter.step.Placement;
import scull.heter.step.Step;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.op.Lookup;
import scull.passes.Pass;
import scull.passes.Role;
import scull.passes.push.PushGradients;
import scull.plan.ProgramPlan;
import scull.plan.spec.Device;
import scull.plan.spec.HeterSpec;

/**
 * Gives each op a stage: as few stages as the labels allow, and then the least estimated cost.
 *
 * <pre>
 * a = lookup_table(...)                     a = lookup_table(...) {op_device: "cpu", pipeline_stage: 0}
 * b = mul(X: a) {op_device: "gpu"}    =>    b = mul(X: a) {op_device: "gpu", pipeline_stage: 1}
 * loss = mean(X: b)                         loss = mean(X: b) {op_device: "gpu", pipeline_stage: 1}
 * </pre>
 *
 * Constants get no stage. A program that needs only one stage comes back as it was.
 */
public record Place(ProgramPlan plan) implements Pass {
  static final DiagnosticType ONE_DEVICE =
      DiagnosticType.warning(
          "one-device",
          "no op is on a second device, so the program is not split",
          "build the dense layers under paddle.static.device_guard(\"gpu\"), or use --auto-place");
  static final DiagnosticType NO_GAIN =
      DiagnosticType.warning(
          "one-device",
          "no split is estimated to be faster than the CPU alone, so the program is not split",
          "state your devices' speeds and bandwidth under heter.costs in job.yaml, or label the ops");
  static final DiagnosticType ESTIMATE =
      DiagnosticType.notice(
          "placement-estimate",
          "by estimate, %.0f%% of the compute is off the CPU, and a batch of %d takes %.3g ms, against %.3g ms on the CPU alone",
          "nothing was measured: the assumptions are those of heter.costs in job.yaml");

  @Override
  public ImmutableList<Role> apply(ImmutableList<Role> roles, Diagnostics diagnostics) {
    return roles.stream()
        .map(role -> place(role, diagnostics).orElse(role))
        .collect(toImmutableList());
  }

  private Optional<Role> place(Role input, Diagnostics diagnostics) {
    HeterSpec spec = plan.spec().heter().orElse(HeterSpec.DEFAULTS);
    // A remote table's own gradient could not travel, and is never needed.
    boolean trainsRemoteTable =
        input.main().root().ops().stream()
            .flatMap(op -> Lookup.gradient(op).stream())
            .anyMatch(lookup -> plan.remote(lookup.table()).isPresent());
    Role role = trainsRemoteTable ? new PushGradients(plan).apply(input) : input;
    Step step = Step.of(plan.model(), role.main());
    Map<Integer, Integer> gradients = Gradients.pair(step);
    ForwardGraph graph = new ForwardGraph(plan, spec, step, gradients.values(), diagnostics);
    Problem problem = graph.problem();
    List<Device> offered =
        new ArrayList<>(
            StageOrder.shortest(problem).orElseThrow(() -> new ScullException(graph.conflict())));
    if (spec.autoPlace() && offered.get(offered.size() - 1).isCpu()) {
      offered.add(spec.accelerator());
      if (offered.size() == 2 && graph.hasLabels()) {
        offered.add(Device.CPU);
      }
    }
    int[] stages = MinimumCut.solve(problem, offered);
    List<Integer> used = Arrays.stream(stages).distinct().sorted().boxed().toList();
    List<Device> devices = used.stream().map(offered::get).toList();
    if (devices.stream().allMatch(Device::isCpu)) {
      diagnostics.report((spec.autoPlace() ? NO_GAIN : ONE_DEVICE).with());
      return Optional.empty();
    }
    if (spec.autoPlace()) {
      diagnostics.report(estimate(problem, offered, stages));
    }
    Map<Integer, Placement> forward = new HashMap<>();
    IntStream.range(0, step.size())
        .filter(step::isForward)
        .forEach(
            op ->
                forward.put(
                    op,
                    new Placement(
                        Collections.binarySearch(used, stages[ForwardGraph.node(op)]),
                        graph.reason(op))));
    return Optional.of(
        role.withMain(new BackwardHalf(plan, step, devices, forward).place(gradients)));
  }

  /**
   * The estimated arithmetic of one batch in each stage of a placed program, without the updates.
   */
  public static ImmutableList<Double> flops(Step step, Estimates estimates) {
    Set<Integer> differentiated = new HashSet<>(Gradients.pair(step).values());
    double[] flops = new double[Placement.devices(step.program()).size()];
    IntStream.range(0, step.size())
        .filter(step::isForward)
        .forEach(
            op ->
                flops[Placement.of(step.op(op)).orElseThrow().stage()] +=
                    estimates.flops(op, differentiated.contains(op)));
    return Arrays.stream(flops).boxed().collect(toImmutableList());
  }

  private static Diagnostic estimate(Problem problem, List<Device> devices, int[] stages) {
    double all = problem.nodes().stream().mapToDouble(Problem.Node::flops).sum();
    double moved =
        IntStream.range(0, stages.length)
            .filter(node -> !devices.get(stages[node]).isCpu())
            .mapToDouble(node -> problem.nodes().get(node).flops())
            .sum();
    return ESTIMATE.with(
        100 * moved / Math.max(1, all),
        problem.costs().batchSize(),
        1e3 * problem.seconds(devices, stages),
        1e3 * problem.costs().secondsToCompute(all, Device.CPU));
  }
}
