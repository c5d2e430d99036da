package scull.passes.classic;

import java.util.List;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.edit.Edit;
import scull.passes.Role;
import scull.plan.classic.ClassicPlan;

/** The whole step on one machine: what a job is compared with, and what a geo trainer runs. */
public final class LocalTraining {
  private LocalTraining() {}

  /** The input with job.yaml's schedules, and with the same guards as the servers' optimizers. */
  public static Role reference(ClassicPlan plan) {
    Edit startup = new Edit(plan.startup(), plan.names().prefix());
    Schedules.start(plan, startup);
    return new Role("reference", main(plan, 1), startup.apply());
  }

  static Program main(ClassicPlan plan, int stride) {
    Edit edit = new Edit(plan.main(), plan.names().prefix());
    edit.prepend(Schedules.step(plan, edit, stride));
    List<Op> ops = plan.main().root().ops();
    for (int index = 0; index < ops.size(); index++) {
      edit.replace(index, SparseUpdates.guarded(ops.get(index), plan.main(), edit, true));
    }
    return edit.apply();
  }
}
