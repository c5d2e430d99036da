package scull.job.runtime;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.protobuf.ByteString;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import scull.ir.diagnostic.Diagnostics;
import scull.passes.Role;
import scull.plan.Plan;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;

/** One of Paddle's parameter-server runtimes, as the transpiler sees it. */
public interface JobRuntime {
  /** A plan, and the rewrite that carries it out once the plan is accepted. */
  record Planned(Plan plan, Supplier<Rewritten> rewrite) {}

  /**
   * The roles of a job, and the content of its folder by relative path.
   *
   * @param revisedPlan present if the rewrite had to refine the plan
   */
  record Rewritten(
      ImmutableList<Role> roles,
      ImmutableMap<String, ByteString> files,
      Traffic traffic,
      Optional<Plan> revisedPlan) {
    public Rewritten(
        ImmutableList<Role> roles, ImmutableMap<String, ByteString> files, Traffic traffic) {
      this(roles, files, traffic, Optional.empty());
    }
  }

  /** Both planning and rewriting report to {@code diagnostics}. */
  Planned plan(List<Source> sources, JobSpec spec, Diagnostics diagnostics);
}
