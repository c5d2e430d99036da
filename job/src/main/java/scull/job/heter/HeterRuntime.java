package scull.job.heter;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import scull.ir.Program;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.job.runtime.CustomPasses;
import scull.job.runtime.JobRuntime;
import scull.job.runtime.Traffic;
import scull.job.tables.JobPaths;
import scull.job.tables.TablesFolder;
import scull.job.tables.TablesRuntime;
import scull.job.tables.Trainer;
import scull.passes.Role;
import scull.passes.step.CountSteps;
import scull.plan.Plan;
import scull.plan.Planner;
import scull.plan.ProgramPlan;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;
import scull.serialization.trainer.TrainerDescription;
import scull.serialization.trainer.Worker;

/** The tables runtime, with the trainer cut into a pipeline of stages. */
public record HeterRuntime(CustomPasses custom) implements JobRuntime {
  static final DiagnosticType SEVERAL_PROGRAMS =
      DiagnosticType.error(
          "heter-programs",
          "a heter job takes one program, since a stage's process can hold only one pipeline",
          "transpile each program by itself");

  @Override
  public Planned plan(List<Source> sources, JobSpec spec, Diagnostics diagnostics) {
    if (sources.size() > 1) {
      throw new ScullException(SEVERAL_PROGRAMS.with());
    }
    Plan plan = Planner.plan(sources, spec, diagnostics);
    return new Planned(
        plan,
        () ->
            Split.of(plan, custom, diagnostics)
                .map(split -> write(split, diagnostics))
                .orElseGet(() -> TablesRuntime.rewrite(plan, custom, diagnostics)));
  }

  private static Rewritten write(Split split, Diagnostics diagnostics) {
    Plan plan = split.plan();
    ProgramPlan program = plan.programs().get(0);
    // Evaluation, checkpoints and the first weights concern the model as a whole.
    Role whole =
        new CountSteps(program)
            .apply(new Role(JobPaths.WHOLE, split.placed().program(), split.startup()));
    Trainer trainer = Trainer.of(program, whole, diagnostics);
    TablesFolder folder =
        new TablesFolder(
            plan, List.of(trainer), split.replicas().stream().mapToInt(Integer::intValue).sum());
    for (int stage = 0; stage < split.stages().size(); stage++) {
      Role role = split.stages().get(stage);
      folder.addPrograms(role);
      // The launcher puts the stage's program in, once it has bound the addresses.
      Worker.Stage place =
          new Worker.Stage(
              Program.empty(), stage, split.stages().size(), split.spec().microbatches());
      folder.addDescription(
          role,
          new TrainerDescription(
              new Worker.HeterSection(place, split.replicas()), plan.spec().threads()));
    }
    Traffic traffic = TablesRuntime.traffic(split.stages());
    String stages =
        IntStream.range(0, split.stages().size())
            .mapToObj(
                stage ->
                    split.devices().get(stage).label()
                        + (split.replicas().get(stage) > 1
                            ? " x" + split.replicas().get(stage)
                            : ""))
            .collect(joining(", "));
    return new Rewritten(
        split.stages(),
        folder.finish(Optional.of(new StageManifest(split).entry()), diagnostics),
        new Traffic(
            traffic.pulls(),
            traffic.pushes(),
            traffic.sends(),
            traffic.description() + ", in " + split.stages().size() + " stages (" + stages + ")"),
        Optional.of(plan));
  }
}
