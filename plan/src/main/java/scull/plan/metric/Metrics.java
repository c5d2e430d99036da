package scull.plan.metric;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.Op;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.op.Slots;
import scull.plan.model.Model;
import scull.plan.spec.JobSpec;
import scull.plan.spec.MetricSpec;
import scull.plan.spec.MetricSpec.Kind;

/** What evaluation reports of a model: the metrics of job.yaml, or else those that it shows. */
public final class Metrics {
  static final DiagnosticType NAME_TAKEN =
      DiagnosticType.error(
          "metric-name", "two figures of an evaluation would be called \"%s\"", "rename this one");

  /** Evaluation always reports it. */
  private static final String LOSS = "loss";

  private Metrics() {}

  /** Of a job's several programs, each has the stated metrics that it can compute. */
  public static ImmutableList<Metric> of(Model model, JobSpec spec) {
    Lineage lineage = new Lineage(model);
    if (spec.metrics().isEmpty()) {
      return found(model, lineage);
    }
    StatedMetrics stated = new StatedMetrics(model, lineage);
    ImmutableList.Builder<Metric> all = ImmutableList.builder();
    spec.metrics().get().forEach((name, it) -> all.addAll(stated.resolve(name, it).metrics()));
    return all.build();
  }

  /** Reports each stated metric that no program can compute. */
  public static void check(JobSpec spec, List<Model> models, Diagnostics diagnostics) {
    if (spec.metrics().isEmpty()) {
      return;
    }
    List<StatedMetrics> programs =
        models.stream().map(model -> new StatedMetrics(model, new Lineage(model))).toList();
    Set<String> names = new HashSet<>(Set.of(LOSS));
    for (Map.Entry<String, MetricSpec> entry : spec.metrics().get().entrySet()) {
      String location = spec.location("metrics", entry.getKey());
      List<StatedMetrics.Outcome> outcomes =
          programs.stream().map(it -> it.resolve(entry.getKey(), entry.getValue())).toList();
      if (outcomes.stream().allMatch(outcome -> outcome.metrics().isEmpty())) {
        outcomes.get(0).faults().forEach(fault -> diagnostics.report(fault.at(location)));
      }
      outcomes.stream()
          .flatMap(outcome -> outcome.metrics().stream().map(Metric::name))
          .distinct()
          .filter(name -> !names.add(name))
          .forEach(name -> diagnostics.report(NAME_TAKEN.with(name).at(location)));
    }
  }

  private static ImmutableList<Metric> found(Model model, Lineage lineage) {
    List<Metric> all = new ArrayList<>();
    for (Task task : Tasks.of(model, lineage)) {
      List<Kind> kinds =
          switch (task.goal()) {
            case YES_OR_NO -> List.of(Kind.AUC, Kind.LOG_LOSS, Kind.CALIBRATION);
            case ONE_OF_MANY -> List.of(Kind.ACCURACY, Kind.LOG_LOSS);
            case QUANTITY -> List.of(Kind.MAE, Kind.RMSE);
          };
      for (Kind kind : kinds) {
        all.add(StatedMetrics.of(task.name() + "_" + kind.label(), MetricSpec.of(kind), task));
      }
    }
    model.main().root().ops().forEach(op -> accuracy(op, lineage, all).ifPresent(all::add));
    Counters.of(model, lineage)
        .forEach(
            (counter, addend) ->
                all.add(Metric.plain(counter, Kind.SUM, addend, Optional.empty(), false)));
    Map<String, Metric> byName = new LinkedHashMap<>();
    all.forEach(metric -> byName.putIfAbsent(metric.name(), metric));
    byName.remove(LOSS);
    return ImmutableList.copyOf(byName.values());
  }

  /** An accuracy op reads what {@code top_k} makes of the scores. */
  private static Optional<Metric> accuracy(Op op, Lineage lineage, List<Metric> others) {
    if (!op.type().equals("accuracy")) {
      return Optional.empty();
    }
    Optional<String> label = op.firstInput(Tasks.LABEL);
    Optional<String> best = op.firstInput("Indices");
    Optional<Op> choice = best.flatMap(lineage::writer).filter(it -> it.type().startsWith("top_k"));
    Optional<String> scores = choice.flatMap(it -> it.firstInput(Slots.X));
    if (label.isEmpty() || scores.isEmpty()) {
      return Optional.empty();
    }
    long top =
        choice.get().input("K").isEmpty()
            ? choice.get().integer("k", 1)
            : lineage.columns(best.get());
    if (top < 1) {
      return Optional.empty();
    }
    Optional<Long> ignore =
        others.stream()
            .filter(it -> it.label().map(lineage::unchanged).equals(label.map(lineage::unchanged)))
            .flatMap(it -> it.ignore().stream())
            .findFirst();
    return Optional.of(
        new Metric(
            lineage.nameOf(label.get()) + (top == 1 ? "" : "_top" + top) + "_accuracy",
            Kind.ACCURACY,
            scores.get(),
            label,
            Optional.empty(),
            Optional.empty(),
            Optional.empty(),
            ignore,
            Optional.empty(),
            false,
            true,
            top,
            false,
            Optional.empty()));
  }
}
