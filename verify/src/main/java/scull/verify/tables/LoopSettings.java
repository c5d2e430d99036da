package scull.verify.tables;

import java.util.Objects;
import scull.plan.spec.Mode;
import scull.serialization.trainer.DescribedTrainer;
import scull.verify.step.Comparison;

/** Checks that what Paddle's own loop is told matches the program. */
record LoopSettings(TablesJob.Role role, Mode mode, Catalog catalog, Comparison comparison) {
  void check() {
    for (TablesJob.Dense table : catalog.dense()) {
      boolean trained =
          table.parameters().stream().anyMatch(comparison.input().trained()::contains);
      boolean pulls = mode != Mode.GEO && trained && role.stage().isEmpty();
      role.description()
          .filter(loop -> pulls || loop.pulled().containsKey(table.id()))
          .ifPresent(loop -> checkPull(loop, table.id()));
    }
    role.description().ifPresent(loop -> loop.skippedOps().forEach(this::checkSkip));
  }

  private void checkPull(DescribedTrainer loop, long table) {
    if (!Objects.equals(loop.pulled().get(table), role.receives().get(table))) {
      String problem =
          "it does not pull table "
              + table
              + " into the variables that job.json lists, in that order";
      comparison.findings().table(role.descriptionFile(), problem);
    }
  }

  private void checkSkip(String part) {
    role.programs().main().root().ops().stream()
        .filter(op -> op.type().contains(part))
        .findFirst()
        .ifPresent(
            op ->
                comparison
                    .findings()
                    .unknown(
                        role.descriptionFile(), "the worker skips every " + op.type() + " op"));
  }
}
