package scull.job.classic;

import com.google.common.collect.Sets;
import java.util.List;
import scull.ir.Program;
import scull.ir.diagnostic.Diagnostics;
import scull.job.runtime.CustomPasses;
import scull.job.runtime.JobRuntime;
import scull.job.tables.TrainerPasses;
import scull.passes.Role;
import scull.passes.prune.PruneDeadOps;
import scull.plan.classic.ClassicPlan;
import scull.plan.classic.ClassicPlanner;
import scull.plan.model.Model;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;

/** Paddle 1.8.5, whose servers are programs. */
public record ClassicRuntime(CustomPasses custom) implements JobRuntime {
  @Override
  public Planned plan(List<Source> sources, JobSpec spec, Diagnostics diagnostics) {
    ClassicPlan plan =
        ClassicPlanner.plan(sources, spec, model -> pruned(model, spec), diagnostics);
    return new Planned(plan.plan(), () -> new ClassicJob(plan, custom, diagnostics).write());
  }

  /** The evaluation program is cut from what is left. */
  private static Program pruned(Model model, JobSpec spec) {
    return new PruneDeadOps(
            Sets.union(model.kept(), TrainerPasses.evaluated(model, spec)).immutableCopy())
        .apply(new Role("input", model.main(), model.startup()))
        .main();
  }
}
