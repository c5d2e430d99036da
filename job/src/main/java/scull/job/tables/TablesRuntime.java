package scull.job.tables;

import java.util.List;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinTask;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Wording;
import scull.ir.op.RemoteOps;
import scull.ir.shape.KnownShapes;
import scull.job.runtime.CustomPasses;
import scull.job.runtime.JobRuntime;
import scull.job.runtime.Traffic;
import scull.passes.Role;
import scull.plan.Plan;
import scull.plan.Planner;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;

/** Paddle 2.6.2 and 3.0.0, whose servers are C++ tables. */
public record TablesRuntime(CustomPasses custom) implements JobRuntime {
  @Override
  public Planned plan(List<Source> sources, JobSpec spec, Diagnostics diagnostics) {
    // The passes will ask for the shapes, which a program remembers, and meet any fault themselves.
    sources.forEach(
        source ->
            ForkJoinPool.commonPool()
                .execute(ForkJoinTask.adapt(() -> KnownShapes.of(source.main()))));
    Plan plan = Planner.plan(sources, spec, diagnostics);
    return new Planned(plan, () -> rewrite(plan, custom, diagnostics));
  }

  public static Rewritten rewrite(Plan plan, Diagnostics diagnostics) {
    return rewrite(plan, CustomPasses.NONE, diagnostics);
  }

  public static Rewritten rewrite(Plan plan, CustomPasses custom, Diagnostics diagnostics) {
    TablesJob job = TablesJob.of(plan, custom, diagnostics);
    return new Rewritten(job.roles(), job.files(), traffic(job.roles()));
  }

  public static Traffic traffic(List<Role> roles) {
    long pulls = Traffic.count(roles, RemoteOps.PULL);
    long pushes = Traffic.count(roles, RemoteOps.PUSH);
    long sends = Traffic.count(roles, RemoteOps.SEND);
    String description =
        String.format(
            "%s, %s and %s",
            Wording.count(pulls, "pull"),
            Wording.count(pushes, "push"),
            Wording.count(sends, "send"));
    return new Traffic(pulls, pushes, sends, description);
  }
}
