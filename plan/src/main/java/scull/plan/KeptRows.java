package scull.plan;

import static java.util.Objects.requireNonNull;

import java.util.Optional;
import java.util.OptionalDouble;
import scull.ir.op.Optimizer;
import scull.plan.facts.RowFormat;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.plan.spec.Speedup;
import scull.plan.spec.WorkerFit;

/** Which rows an async trainer may keep between steps, and for how long. */
public final class KeptRows {
  /** How many updates of one row all trainers together may hold back, at the highest rate. */
  private static final int UNSENT_UPDATES = 16;

  /**
   * Trainers that do not see each other's updates overshoot by about their sum. Adam's rate bounds
   * an update, and benchmarks/kept_rows.py shows no harm up to this one.
   */
  private static final float HIGHEST_RATE = 0.002f;

  /** With eight real trainers on dnn, kept rows learnt less than rows that were sent. */
  private static final int MOST_TRAINERS = 4;

  private KeptRows() {}

  /** After how many of its updates a trainer trades a row. A lone one has nobody to learn from. */
  public static int updates(ProgramPlan plan, SparseTable table) {
    int trainers = plan.spec().trainers();
    // At half the rate, twice the updates take a row no further.
    int factor = isAtMost(adamsRate(plan, table), HIGHEST_RATE / 2) ? 2 : 1;
    return trainers == 1 ? Integer.MAX_VALUE : factor * UNSENT_UPDATES / trainers;
  }

  public static boolean allows(ProgramPlan plan, SparseTable table) {
    JobSpec job = plan.spec();
    return job.runs(Speedup.KEEP_HOT_ROWS)
        && job.mode() == Mode.ASYNC
        && WorkerFit.launcherSteps(job)
        && job.trainers() <= MOST_TRAINERS
        && table
            .format()
            .filter(it -> it.catchUp() == RowFormat.CatchUp.NONE && it.counting().isPlain())
            .isPresent()
        && Optional.ofNullable(plan.pushes().get(table.name()))
            .flatMap(Push::training)
            .filter(training -> !training.merged())
            .isPresent()
        && (job.trainers() == 1 || isAtMost(adamsRate(plan, table), HIGHEST_RATE));
  }

  /** Empty unless the table trains with Adam at a constant rate. */
  private static OptionalDouble adamsRate(ProgramPlan plan, SparseTable table) {
    TableUse use =
        new TableUse(
            plan.index(),
            plan.model(),
            requireNonNull(plan.model().embeddings().get(table.name())),
            plan.schedules());
    return use.optimizer().filter(Optimizer::isAdam).isPresent() && !use.isScheduled()
        ? use.rate().constant()
        : OptionalDouble.empty();
  }

  private static boolean isAtMost(OptionalDouble rate, float limit) {
    return rate.isPresent() && (float) rate.getAsDouble() <= limit;
  }
}
