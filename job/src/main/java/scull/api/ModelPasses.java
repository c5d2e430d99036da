package scull.api;

import java.util.Optional;
import java.util.stream.Stream;
import scull.ir.analysis.Admission;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Level;
import scull.job.runtime.CustomPasses;
import scull.passes.Role;
import scull.plan.model.Source;
import scull.verify.step.Programs;
import scull.verify.step.StartingValues;
import scull.verify.tables.ProgramCheck;

/** Runs a user's passes on the model, and says if the result may train differently. */
final class ModelPasses {
  private static final DiagnosticType CHANGED =
      DiagnosticType.warning(
          "pass-changes-model",
          "after the model passes %s, the job may train another model than the one given: %s",
          "if that is their purpose, accept it: verdicts and the check then refer to the new model");

  private ModelPasses() {}

  static Source apply(CustomPasses passes, Source source, boolean strict, Diagnostics diagnostics) {
    if (passes.passes().isEmpty()) {
      return source;
    }
    Stream.of(source.main(), source.startup())
        .forEach(program -> Admission.check(program).forEach(diagnostics::report));
    diagnostics.throwIfErrors();
    Role before = new Role("model", source.main(), source.startup());
    Role after = passes.apply(before, diagnostics);
    difference(before, after)
        .map(found -> CHANGED.with(passes.names(), found.message()).at(found.location()))
        .map(found -> strict ? found.withLevel(Level.ERROR) : found)
        .ifPresent(diagnostics::report);
    diagnostics.throwIfErrors();
    return new Source(
        source.name(),
        after.main(),
        after.startup(),
        source.loss(),
        source.feeds(),
        source.fetches(),
        source.scheduler(),
        source.values());
  }

  private static Optional<Diagnostic> difference(Role before, Role after) {
    Programs original = Programs.in("original", before.main(), before.startup());
    Programs result = Programs.in("model", after.main(), after.startup());
    return Stream.of(ProgramCheck.check(result, original), StartingValues.check(result, original))
        .filter(report -> !report.passes())
        .flatMap(report -> report.diagnostics().stream())
        .findFirst();
  }
}
