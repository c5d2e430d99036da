package scull.plan.classic;

import java.util.ArrayList;
import java.util.List;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.plan.spec.Count;
import scull.plan.spec.JobSpec;

/** Warns of what job.yaml states and the classic runtime has no use for. */
final class UnusedSettings {
  static final DiagnosticType UNUSED =
      DiagnosticType.warning(
          "setting-unused",
          "%s has no effect on the classic runtime",
          "remove it, or use --runtime tables");

  private UnusedSettings() {}

  static void report(JobSpec spec, Diagnostics diagnostics) {
    List<List<String>> paths = new ArrayList<>();
    if (spec.stated().contains(Count.THREADS) && spec.threads() > 1) {
      paths.add(List.of(Count.THREADS.key()));
    }
    spec.worker().ifPresent(worker -> paths.add(List.of("worker")));
    if (spec.denseTablePerParameter()) {
      paths.add(List.of("dense_tables"));
    }
    spec.tables()
        .forEach(
            (name, table) ->
                table.serverKeys().forEach(key -> paths.add(List.of("tables", name, key))));
    for (List<String> path : paths) {
      diagnostics.report(
          UNUSED.with(String.join(".", path)).at(spec.location(path.toArray(String[]::new))));
    }
  }
}
