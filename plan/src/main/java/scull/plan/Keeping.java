package scull.plan;

import static java.util.Objects.requireNonNull;

import java.util.Collections;
import java.util.Optional;
import java.util.stream.IntStream;
import scull.ir.op.Optimizer;
import scull.plan.facts.RowFormat;
import scull.plan.model.Rate;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.plan.spec.Speedup;
import scull.plan.spec.WorkerFit;

/** Which rows and dense weights an async trainer may keep between steps, and for how long. */
public final class Keeping {
  /** How many updates of one weight all trainers together may hold back. */
  private static final int UNSENT_UPDATES = 16;

  /**
   * And of how many samples, for dense weights. Large batches all point the same way, so trainers
   * overshoot sooner with them.
   */
  private static final int UNSENT_SAMPLES = 2048;

  /**
   * Trainers that do not see each other's updates overshoot by about their sum. Adam's rate bounds
   * an update, and benchmarks/kept_rows.py shows no harm up to this one.
   */
  private static final float HIGHEST_RATE = 0.002f;

  /** With eight real trainers on dnn, kept rows learnt less than rows that were sent. */
  private static final int MOST_TRAINERS = 4;

  private Keeping() {}

  /** After how many of its updates a trainer trades. A lone one has nobody to learn from. */
  public static int updates(JobSpec job) {
    return job.trainers() == 1 ? Integer.MAX_VALUE : UNSENT_UPDATES / job.trainers();
  }

  /** After how many of its samples a trainer trades dense weights, if that comes sooner. */
  public static int samples(JobSpec job) {
    return job.trainers() == 1 ? Integer.MAX_VALUE : UNSENT_SAMPLES / job.trainers();
  }

  public static boolean allows(ProgramPlan plan, SparseTable table) {
    return suits(plan.spec(), Speedup.KEEP_HOT_ROWS)
        && table
            .format()
            .filter(it -> it.catchUp() == RowFormat.CatchUp.NONE && it.counting().isPlain())
            .isPresent()
        && Optional.ofNullable(plan.pushes().get(table.name()))
            .flatMap(Push::training)
            .filter(training -> !training.merged())
            .isPresent()
        && isHarmless(
            plan,
            requireNonNull(plan.model().embeddings().get(table.name()))
                .gradient()
                .optimizer()
                .stream());
  }

  public static boolean allows(ProgramPlan plan, DenseTable table) {
    return suits(plan.spec(), Speedup.KEEP_DENSE_WEIGHTS)
        && !table.summary()
        && table.trainedBy().contains(plan.index())
        && isHarmless(
            plan,
            table.parameters().stream()
                .flatMap(
                    name -> requireNonNull(plan.model().parameters().get(name)).updates().stream())
                .mapToInt(Integer::intValue));
  }

  private static boolean suits(JobSpec job, Speedup pass) {
    return job.runs(pass)
        && job.mode() == Mode.ASYNC
        && WorkerFit.launcherSteps(job)
        && job.trainers() <= MOST_TRAINERS;
  }

  private static boolean isHarmless(ProgramPlan plan, IntStream updates) {
    return plan.spec().trainers() == 1 || updates.allMatch(op -> takesSmallSteps(plan, op));
  }

  private static boolean takesSmallSteps(ProgramPlan plan, int update) {
    return Optimizer.of(plan.model().flow().op(update))
        .filter(Optimizer::isAdam)
        .flatMap(Optimizer::rate)
        .map(name -> Rate.of(plan.model(), update, name))
        .filter(rate -> Collections.disjoint(rate.roots(), plan.schedules().keySet()))
        .filter(rate -> rate.constant().stream().anyMatch(it -> (float) it <= HIGHEST_RATE))
        .isPresent();
  }
}
