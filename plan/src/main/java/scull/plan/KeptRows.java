package scull.plan;

import java.util.OptionalInt;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.plan.spec.WorkerFit;

/** How long a trainer may keep its rows, if job.yaml asks for that. */
public final class KeptRows {
  /** How many updates of one row all trainers together may hold back. */
  private static final int UNSENT_UPDATES = 16;

  private KeptRows() {}

  /** After how many of its updates a trainer trades a row. Empty if it cannot keep any. */
  public static OptionalInt updates(JobSpec job) {
    // A lone trainer has nobody to learn from.
    int updates = job.trainers() == 1 ? Integer.MAX_VALUE : UNSENT_UPDATES / job.trainers();
    return job.mode() == Mode.ASYNC && WorkerFit.launcherSteps(job) && updates > 1
        ? OptionalInt.of(updates)
        : OptionalInt.empty();
  }
}
