package scull.job.heter;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import scull.heter.cut.Cut;
import scull.heter.cut.Replicas;
import scull.heter.cut.StageTables;
import scull.heter.place.Place;
import scull.heter.step.Placement;
import scull.heter.step.Step;
import scull.heter.transfer.Boundaries;
import scull.heter.transfer.Transfer;
import scull.ir.Program;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Wording;
import scull.job.runtime.CustomPasses;
import scull.job.tables.TrainerPasses;
import scull.passes.Pass;
import scull.passes.Pipeline;
import scull.passes.Role;
import scull.passes.prune.PruneVars;
import scull.plan.Plan;
import scull.plan.ProgramPlan;
import scull.plan.spec.Device;
import scull.plan.spec.HeterSpec;

/**
 * A program, placed and cut.
 *
 * @param plan with a dense table for each stage
 * @param startup the startup of the whole program
 * @param straight the stages as the pass transfer leaves them
 */
record Split(
    Plan plan,
    Step placed,
    Program startup,
    Boundaries boundaries,
    StageTables tables,
    ImmutableList<Role> straight,
    ImmutableList<Role> stages,
    ImmutableList<Device> devices,
    ImmutableList<Integer> replicas) {
  static final DiagnosticType GRADIENTS_TRAVEL =
      DiagnosticType.notice(
          "gradients-travel",
          "the update of %s needs a value that is known only in an earlier stage, so the gradient is sent there at every step",
          "clipping by global norm does this; clipping each gradient by itself does not");

  /** Empty if the program needs only one device. */
  static Optional<Split> of(Plan plan, CustomPasses custom, Diagnostics diagnostics) {
    ProgramPlan program = plan.programs().get(0);
    List<Pass> passes = new ArrayList<>(TrainerPasses.preparation(program));
    passes.add(new PruneVars(TrainerPasses.kept(program)));
    passes.add(new Place(program));
    Role placed = TrainerPasses.run(program, passes, diagnostics, Pipeline.Observer.NONE);
    ImmutableList<Device> devices = Placement.devices(placed.main());
    if (devices.size() < 2) {
      return Optional.empty();
    }
    List<ImmutableList<Role>> results = new ArrayList<>();
    ImmutableList<Role> stages =
        new Pipeline(ImmutableList.of(new Transfer(program), new Cut(program)))
            .run(ImmutableList.of(placed), diagnostics, (pass, roles, time) -> results.add(roles));
    StageTables tables = new StageTables(program, results.get(0));
    Step step = Step.of(program.model(), placed.main());
    ProgramPlan whole = tables.whole();
    reportDistantUpdates(step, whole, diagnostics);
    return Optional.of(
        new Split(
            new Plan(
                plan.spec(),
                plan.names(),
                ImmutableList.of(whole),
                plan.sparse(),
                whole.dense(),
                StageVerdicts.of(plan, whole, stages, diagnostics)),
            step,
            placed.startup(),
            new Boundaries(step, diagnostics),
            tables,
            results.get(0),
            stages.stream()
                .map(stage -> custom.apply(stage, diagnostics))
                .collect(toImmutableList()),
            devices,
            Replicas.of(plan.spec(), stages.size(), diagnostics)));
  }

  HeterSpec spec() {
    return plan.spec().heter().orElseThrow();
  }

  private static void reportDistantUpdates(Step step, ProgramPlan plan, Diagnostics diagnostics) {
    List<String> distant =
        plan.dense().stream()
            .flatMap(table -> table.parameters().stream())
            .filter(
                name ->
                    firstStage(step, name, step::isBackward)
                        < firstStage(step, name, step::isForward))
            .toList();
    if (!distant.isEmpty()) {
      diagnostics.report(GRADIENTS_TRAVEL.with(Wording.list(distant)));
    }
  }

  private static int firstStage(Step step, String name, Predicate<Integer> half) {
    return step.flow().readers(name).stream()
        .filter(half)
        .flatMap(op -> Placement.of(step.op(op)).stream())
        .mapToInt(Placement::stage)
        .min()
        .orElse(Integer.MAX_VALUE);
  }
}
