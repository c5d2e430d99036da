package scull.job.classic;

import java.util.List;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.UsageException;
import scull.job.runtime.JobRuntime;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;

/** Paddle 1.8.5, whose servers are programs. */
public record ClassicRuntime() implements JobRuntime {
  private static final DiagnosticType MISSING =
      DiagnosticType.error(
          "runtime-missing", "this version cannot write classic jobs", "use --runtime tables");

  @Override
  public Planned plan(List<Source> sources, JobSpec spec, Diagnostics diagnostics) {
    throw new UsageException(MISSING.with());
  }
}
