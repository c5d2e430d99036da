package scull.job.worker;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import scull.ir.diagnostic.Diagnostics;
import scull.job.worker.WorkerFacts.DenseFacts;
import scull.job.worker.WorkerFacts.SparseFacts;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.plan.spec.WorkerFit;
import scull.plan.spec.WorkerSpec;
import scull.serialization.trainer.Tables;
import scull.serialization.trainer.TrainerDescription;
import scull.serialization.trainer.Worker;
import scull.serialization.trainer.Worker.Cvm;
import scull.serialization.trainer.Worker.MicrobatchOrder;

/** Describes a job's trainer to Paddle's C++ loop. */
public final class TrainerDescriptions {
  private TrainerDescriptions() {}

  /** The description for the job's worker, or its mode's, even if the launcher must not use it. */
  public static TrainerDescription forJob(
      JobSpec spec, WorkerFacts facts, Diagnostics diagnostics) {
    WorkerFit.objection(spec).ifPresent(diagnostics::report);
    WorkerSpec choice = spec.worker().orElse(WorkerSpec.defaultFor(spec.mode()));
    new WorkerChecks(spec, facts, diagnostics).check(choice);
    return new TrainerDescription(worker(choice, spec, facts), spec.threads());
  }

  /** Whether the launcher may use the description. If not, it steps from Python. */
  public static boolean runs(JobSpec spec) {
    return WorkerFit.runs(spec);
  }

  private static Worker worker(WorkerSpec choice, JobSpec spec, WorkerFacts facts) {
    if (choice instanceof WorkerSpec.Hogwild hogwild) {
      // In geo mode the communicator moves the weights, and a pull would undo local steps.
      return new Worker.Hogwild(
          loop(hogwild.loop()),
          spec.mode() == Mode.GEO ? Optional.empty() : Optional.of(pulled(facts)));
    }
    if (choice instanceof WorkerSpec.DownpourLite lite) {
      return new Worker.DownpourLite(loop(lite.loop()), pulled(facts));
    }
    if (choice instanceof WorkerSpec.DownpourSgd sgd) {
      Cvm cvm = cvm(sgd.cvm(), facts);
      return new Worker.DownpourSgd(
          loop(sgd.loop()), declared(facts, cvm), cvm, sgd.conditionalPushes());
    }
    if (choice instanceof WorkerSpec.DownpourSgdOpt opt) {
      Cvm cvm = cvm(opt.cvm(), facts);
      return new Worker.DownpourSgdOpt(
          loop(opt.loop()),
          declared(facts, cvm),
          cvm,
          ImmutableList.of(facts.loss()),
          ids(opt.localTables(), facts),
          ids(opt.asyncTables(), facts));
    }
    if (choice instanceof WorkerSpec.Section section) {
      return new Worker.Section(
          stage(section.pipeline(), facts),
          section.interleaved()
              ? MicrobatchOrder.ONE_FORWARD_ONE_BACKWARD
              : MicrobatchOrder.FORWARD_THEN_BACKWARD,
          section.firstCpuCore(),
          section.device());
    }
    WorkerSpec.HeterSection heter = (WorkerSpec.HeterSection) choice;
    return new Worker.HeterSection(
        stage(heter.pipeline(), facts),
        heter.stageTrainers().isEmpty()
            ? ImmutableList.copyOf(Collections.nCopies(heter.pipeline().stages(), spec.trainers()))
            : heter.stageTrainers());
  }

  private static Worker.Loop loop(WorkerSpec.Loop loop) {
    return new Worker.Loop(loop.infer(), loop.skipOps(), loop.statVars());
  }

  private static Worker.Stage stage(WorkerSpec.Pipeline pipeline, WorkerFacts facts) {
    return new Worker.Stage(
        facts.main(), pipeline.stage(), pipeline.stages(), pipeline.microbatches());
  }

  private static Cvm cvm(Optional<WorkerSpec.Cvm> stated, WorkerFacts facts) {
    if (stated.isEmpty()) {
      return facts.sparse().stream().anyMatch(SparseFacts::cvm) ? Cvm.KEEP : Cvm.NONE;
    }
    return switch (stated.get()) {
      case KEEP -> Cvm.KEEP;
      case STRIP -> Cvm.STRIP;
      case NONE -> Cvm.NONE;
    };
  }

  /** Only a push sets off a pull, so a table that is never pushed is left to the launcher. */
  private static Tables pulled(WorkerFacts facts) {
    return new Tables.Pulled(
        facts.dense().stream()
            .filter(table -> !table.gradients().isEmpty())
            .map(TrainerDescriptions::dense)
            .collect(toImmutableList()));
  }

  private static Tables.Declared declared(WorkerFacts facts, Cvm cvm) {
    return new Tables.Declared(
        facts.dense().stream().map(TrainerDescriptions::dense).collect(toImmutableList()),
        facts.sparse().stream().map(table -> sparse(table, cvm)).collect(toImmutableList()));
  }

  private static Tables.Dense dense(DenseFacts table) {
    return new Tables.Dense(
        table.id(), ImmutableList.copyOf(table.values()), ImmutableList.copyOf(table.gradients()));
  }

  private static Tables.Sparse sparse(SparseFacts table, Cvm cvm) {
    return new Tables.Sparse(
        table.id(),
        table.width() + cvm.hiddenColumns(),
        ImmutableList.copyOf(table.ids()),
        ImmutableList.copyOf(table.outputs()),
        ImmutableList.copyOf(table.gradients()));
  }

  private static ImmutableSet<Integer> ids(List<String> names, WorkerFacts facts) {
    ImmutableSet<String> wanted = ImmutableSet.copyOf(names);
    return facts.sparse().stream()
        .filter(table -> wanted.contains(table.name()))
        .map(SparseFacts::id)
        .collect(toImmutableSet());
  }
}
