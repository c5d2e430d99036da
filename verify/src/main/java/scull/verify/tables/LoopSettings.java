package scull.verify.tables;

import com.google.common.collect.Lists;
import java.util.List;
import java.util.Objects;
import scull.ir.diagnostic.Wording;
import scull.ir.op.Slots;
import scull.plan.spec.Mode;
import scull.serialization.trainer.DescribedTrainer;
import scull.verify.step.Comparison;

/** Checks that what Paddle's own loop and its geo communicator are told matches the program. */
record LoopSettings(TablesJob.Role role, Mode mode, Catalog catalog, Comparison comparison) {
  void check() {
    for (TablesJob.Dense table : catalog.dense()) {
      boolean trained =
          table.parameters().stream().anyMatch(comparison.input().trained()::contains);
      if (mode == Mode.GEO && trained) {
        checkContext(table);
      }
      boolean pulls = mode != Mode.GEO && trained && role.stage().isEmpty();
      role.description()
          .filter(loop -> pulls || loop.pulled().containsKey(table.id()))
          .ifPresent(loop -> checkPull(loop, table.id()));
    }
    role.description().ifPresent(loop -> loop.skippedOps().forEach(this::checkSkip));
  }

  private void checkContext(TablesJob.Dense table) {
    List<String> gradients = Lists.transform(table.parameters(), Slots::gradientOf);
    if (!gradients.equals(role.contexts().get(table.id()))) {
      String order = Wording.list(gradients) + ", in that order";
      comparison
          .findings()
          .message("job.json", "the send context of table " + table.id() + " must list " + order);
    }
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
