package scull.job.runtime;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static java.util.stream.Collectors.joining;

import com.google.common.collect.ImmutableList;
import java.util.List;
import scull.ir.Program;
import scull.ir.analysis.Admission;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Level;
import scull.ir.diagnostic.ScullException;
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

  private static final DiagnosticType NOT_ONE_ROLE =
      DiagnosticType.error(
          "broken-pass",
          "pass %s makes %d roles of role %s",
          "a custom pass must give one role for each");

  public static final CustomPasses NONE = new CustomPasses(ImmutableList.of());

  /** Holds a pass to one result, with its role's name, which is that of its folder. */
  private record Named(String name, RolePass pass) implements RolePass {
    @Override
    public Role apply(Role role) {
      return pass.apply(role);
    }

    @Override
    public ImmutableList<Role> apply(ImmutableList<Role> roles, Diagnostics diagnostics) {
      return roles.stream().map(role -> admitted(role, diagnostics)).collect(toImmutableList());
    }

    private Role admitted(Role role, Diagnostics diagnostics) {
      List<Role> results = pass.apply(ImmutableList.of(role), diagnostics);
      if (results.size() != 1) {
        throw new ScullException(NOT_ONE_ROLE.with(name, results.size(), role.name()));
      }
      Role result = results.get(0);
      String place = "the result of pass " + name;
      for (Program program : List.of(result.main(), result.startup())) {
        ProgramLimits.require(program, place);
        Admission.damage(program, place).stream()
            .filter(fault -> fault.level() == Level.ERROR)
            .forEach(diagnostics::report);
      }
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
