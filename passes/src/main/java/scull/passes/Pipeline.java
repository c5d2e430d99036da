package scull.passes;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.base.Suppliers;
import com.google.common.collect.ImmutableList;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;
import scull.ir.Program;
import scull.ir.analysis.WellFormedness;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;

/** Runs passes in order, and checks after each that every program is still well formed. */
public record Pipeline(ImmutableList<Pass> passes) {
  static final DiagnosticType BROKEN =
      DiagnosticType.error(
          "broken-pass",
          "after pass %s, role %s is not well formed: %s",
          "if you chose the passes, run those that this one depends on first; otherwise please report this, with the program");

  /** Hears of each pass when it is done, before the check. */
  public interface Observer {
    Observer NONE = (pass, roles, time) -> {};

    void after(Pass pass, ImmutableList<Role> roles, Duration time);
  }

  public ImmutableList<Role> run(
      ImmutableList<Role> input, Diagnostics diagnostics, Observer observer) {
    input.forEach(role -> structure(role).forEach(diagnostics::report));
    diagnostics.throwIfErrors();
    // What the input already leaves unset is the model analysis's to judge, not a pass's fault.
    Supplier<Set<String>> given =
        Suppliers.memoize(
            () ->
                input.stream()
                    .flatMap(Pipeline::unsetReads)
                    .map(WellFormedness.UnsetRead::name)
                    .collect(toImmutableSet()));
    ImmutableList<Role> roles = input;
    for (Pass pass : passes) {
      long start = System.nanoTime();
      ImmutableList<Role> result = pass.apply(roles, diagnostics);
      observer.after(pass, result, Duration.ofNanos(System.nanoTime() - start));
      for (Role role : result) {
        if (!roles.contains(role)) {
          faults(role, given)
              .forEach(
                  fault ->
                      diagnostics.report(
                          BROKEN
                              .with(pass.name(), role.name(), fault.message())
                              .at(fault.location())));
        }
      }
      diagnostics.throwIfErrors();
      roles = result;
    }
    return roles;
  }

  private static List<Diagnostic> faults(Role role, Supplier<Set<String>> given) {
    List<Diagnostic> structural = structure(role);
    return structural.isEmpty()
        ? unsetReads(role)
            .filter(read -> !given.get().contains(read.name()))
            .map(WellFormedness.UnsetRead::diagnostic)
            .toList()
        : structural;
  }

  private static List<Diagnostic> structure(Role role) {
    return Stream.of(role.main(), role.startup())
        .flatMap(program -> WellFormedness.checkStructure(program).stream())
        .toList();
  }

  private static Stream<WellFormedness.UnsetRead> unsetReads(Role role) {
    return Stream.concat(
        WellFormedness.unsetReads(role.main(), role.startup()).stream(),
        WellFormedness.unsetReads(role.startup(), Program.empty()).stream());
  }
}
