package scull.job.tables;

import com.google.common.collect.ImmutableList;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import scull.ir.diagnostic.Diagnostics;
import scull.job.manifest.PassEntry;
import scull.passes.Pass;
import scull.passes.Pipeline;
import scull.passes.Role;
import scull.passes.SpeedPass;
import scull.plan.spec.JobSpec;

/** Runs the passes that job.yaml leaves on, and notes what each {@link SpeedPass} saves. */
final class Savings {
  private final JobSpec spec;
  private final Diagnostics diagnostics;
  private final List<PassEntry> entries = new ArrayList<>();

  Savings(JobSpec spec, Diagnostics diagnostics) {
    this.spec = spec;
    this.diagnostics = diagnostics;
  }

  Role run(List<Pass> passes, Role input) {
    ImmutableList.Builder<Pass> chosen = ImmutableList.builder();
    for (Pass pass : passes) {
      chosen.add(
          pass instanceof SpeedPass optional && !spec.runs(optional.speedup())
              ? new Skipped(pass.name())
              : pass);
    }
    return new Pipeline(chosen.build())
        .run(ImmutableList.of(input), diagnostics, new Tally(input))
        .get(0);
  }

  ImmutableList<PassEntry> entries() {
    return ImmutableList.copyOf(entries);
  }

  /** Stands for a pass that is off. */
  record Skipped(String name) implements Pass {
    @Override
    public ImmutableList<Role> apply(ImmutableList<Role> roles, Diagnostics diagnostics) {
      return roles;
    }
  }

  private final class Tally implements Pipeline.Observer {
    private Role before;

    Tally(Role input) {
      this.before = input;
    }

    @Override
    public void after(Pass pass, ImmutableList<Role> roles, Duration time) {
      Role after = roles.get(0);
      if (pass instanceof SpeedPass || pass instanceof Skipped) {
        entries.add(
            new PassEntry(
                pass.name(),
                pass instanceof SpeedPass,
                before.main().root().ops().size(),
                after.main().root().ops().size(),
                pass instanceof SpeedPass ran && !after.equals(before)
                    ? ran.saving(before, after)
                    : ""));
      }
      before = after;
    }
  }
}
