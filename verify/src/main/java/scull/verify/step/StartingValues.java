package scull.verify.step;

import java.util.Optional;
import java.util.Set;
import scull.ir.Var;
import scull.verify.symbolic.Machine;

/** Checks that two models start alike. The check of a lone program takes stored values as given. */
public final class StartingValues {
  private StartingValues() {}

  public static Report check(Programs model, Programs original) {
    Findings findings = new Findings();
    Reference reference =
        new Reference(original, original.names(), Promises.none(Optional.empty()), Set.of());
    Comparison comparison = new Comparison(reference, findings);
    Machine started = comparison.started(model.startupFile(), model.startup());
    for (Var var : original.main().root().vars()) {
      if (var.persistable()) {
        comparison.expectInitial(var.name(), started.value(var.name()), started.file());
      }
    }
    return findings.finish(true);
  }
}
