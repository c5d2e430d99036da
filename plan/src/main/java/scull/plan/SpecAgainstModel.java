package scull.plan;

import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Wording;
import scull.plan.metric.Metrics;
import scull.plan.model.Embedding;
import scull.plan.model.Model;
import scull.plan.spec.Entry;
import scull.plan.spec.JobSpec;

/** Checks the names and widths in job.yaml against the programs. */
public final class SpecAgainstModel {
  static final DiagnosticType UNKNOWN_TABLE =
      DiagnosticType.error(
          "unknown-table",
          "job.yaml has settings for \"%s\", which is no embedding table of the program",
          "%2$s");
  static final DiagnosticType WIDTH =
      DiagnosticType.error(
          "table-width",
          "table \"%s\" has width %d in the program, but job.yaml gives it %d",
          "remove \"width\", and it is taken from the program");
  static final DiagnosticType SHARDS =
      DiagnosticType.error(
          "table-shards",
          "%d shards of table \"%s\" leave one of the %d servers without any",
          "use a multiple of %3$d");

  private SpecAgainstModel() {}

  public static void check(JobSpec spec, List<Model> models, Diagnostics diagnostics) {
    Map<String, Embedding> embeddings = new LinkedHashMap<>();
    models.forEach(model -> embeddings.putAll(model.embeddings()));
    spec.tables().keySet().stream()
        .filter(name -> !embeddings.containsKey(name))
        .limit(Wording.MOST_SUGGESTIONS)
        .forEach(
            name ->
                diagnostics.report(
                    UNKNOWN_TABLE
                        .with(name, Wording.suggestion(name, embeddings.keySet()))
                        .at(spec.location("tables", name))));
    spec.tables()
        .forEach(
            (name, table) -> {
              Embedding embedding = embeddings.get(name);
              if (embedding == null) {
                return;
              }
              if (table.width().orElse(embedding.width()) != embedding.width()) {
                diagnostics.report(
                    WIDTH
                        .with(name, embedding.width(), table.width().getAsInt())
                        .at(spec.location("tables", name, "width")));
              }
              // Paddle deals shards out in equal runs, rounded up.
              table.shards().stream()
                  .filter(
                      shards ->
                          (shards + spec.servers() - 1L) / spec.servers() * (spec.servers() - 1)
                              >= shards)
                  .forEach(
                      shards ->
                          diagnostics.report(
                              SHARDS
                                  .with(shards, name, spec.servers())
                                  .at(spec.location("tables", name, "shards"))));
              if (table.entry().orElse(null) instanceof Entry.ShowClick counts) {
                models.stream()
                    .filter(model -> model.embeddings().containsKey(name))
                    .forEach(
                        model ->
                            Model.requireDeclared(
                                model.main(),
                                "the entry",
                                List.of(counts.show(), counts.click()),
                                spec.location("tables", name, "entry"),
                                diagnostics));
              }
            });
    ColumnChecks.check(spec, models, diagnostics);
    Metrics.check(spec, models, diagnostics);
    List<String> undeclared =
        spec.keep().stream()
            .filter(name -> models.stream().noneMatch(model -> model.kept().contains(name)))
            .toList();
    Model.requireDeclared(
        models.get(0).main(), "the keep list", undeclared, spec.location("keep"), diagnostics);
    checkWarmStart(spec, "rename", spec.warmStart().renames().values(), models, diagnostics);
    checkWarmStart(spec, "fresh", spec.warmStart().fresh(), models, diagnostics);
  }

  private static void checkWarmStart(
      JobSpec spec,
      String key,
      Collection<String> names,
      List<Model> models,
      Diagnostics diagnostics) {
    Model.requireDeclared(
        models.get(0).main(),
        "warm_start." + key,
        names.stream()
            .filter(name -> models.stream().allMatch(model -> model.flow().var(name).isEmpty()))
            .toList(),
        spec.location("warm_start", key),
        diagnostics);
  }
}
