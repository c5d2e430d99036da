package scull.job.runtime;

import static java.util.stream.Collectors.joining;

import com.google.common.collect.ImmutableList;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.limit.ProgramLimits;
import scull.passes.Pass;
import scull.passes.Pipeline;
import scull.passes.Role;
import scull.passes.RolePass;

/** A library user's passes. Each is checked like one of Scull's own. */
public record CustomPasses(ImmutableList<RolePass> passes) {
  private static final DiagnosticType BREAKS =
      DiagnosticType.error(
          "pass-breaks-job",
          "after the role passes %s, the job cannot be shown to train as its input does",
          "see the findings that follow; a pass that is meant to change the model belongs in modelPass");

  public static final CustomPasses NONE = new CustomPasses(ImmutableList.of());

  /** A role's name is that of its folder, so a pass cannot change it. */
  private record Named(String name, RolePass pass) implements RolePass {
    @Override
    public Role apply(Role role) {
      Role result = pass.apply(role);
      ProgramLimits.require(result.main(), "the result of pass " + name);
      ProgramLimits.require(result.startup(), "the result of pass " + name);
      return new Role(role.name(), result.main(), result.startup());
    }
  }

  /** A lambda has no name of its own, and goes by its place. */
  public CustomPasses then(RolePass pass) {
    Class<?> type = pass.getClass();
    boolean nameless =
        (type.isSynthetic() || type.isAnonymousClass()) && pass.name().equals(Pass.nameOf(type));
    Named named = new Named(nameless ? "custom-" + (passes.size() + 1) : pass.name(), pass);
    return new CustomPasses(ImmutableList.<RolePass>builder().addAll(passes).add(named).build());
  }

  public String names() {
    return passes.stream().map(Pass::name).collect(joining(", "));
  }

  /** For a job that did not pass its check. */
  public void blame(Diagnostics diagnostics) {
    if (!passes.isEmpty()) {
      diagnostics.report(BREAKS.with(names()));
    }
  }

  public Role apply(Role role, Diagnostics diagnostics) {
    return passes.isEmpty()
        ? role
        : new Pipeline(ImmutableList.copyOf(passes))
            .run(ImmutableList.of(role), diagnostics, Pipeline.Observer.NONE)
            .get(0);
  }
}
