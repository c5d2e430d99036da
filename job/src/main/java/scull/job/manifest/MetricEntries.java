package scull.job.manifest;

import static scull.job.json.Json.object;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.job.json.Fields;
import scull.plan.metric.Metric;
import scull.plan.spec.MetricSpec.Better;
import scull.plan.spec.MetricSpec.Kind;

/** A program's metrics, as job.json holds them. */
final class MetricEntries {
  private MetricEntries() {}

  /** The first release listed only the pairs whose AUC it reported. */
  static List<Metric> read(Fields model) {
    return model.has("scored")
        ? model.each("scored", MetricEntries::pair)
        : model.each("metrics", MetricEntries::metric);
  }

  private static Metric pair(Fields pair) {
    String prediction = pair.text("prediction");
    return Metric.plain(
        prediction + "_auc", Kind.AUC, prediction, Optional.of(pair.text("label")), true);
  }

  private static Metric metric(Fields metric) {
    return new Metric(
        metric.text("name"),
        metric.constant("type", Kind.class),
        metric.text("prediction"),
        metric.optional("label", Fields::text),
        metric.optional("group", Fields::text),
        metric.optional("mask", Fields::text),
        metric.optional("weight", Fields::text),
        metric.optional("ignore", Fields::integer),
        metric.optional("column", Fields::size),
        metric.flag("logits"),
        metric.flag("classes"),
        metric.count("top"),
        metric.flag("whole_batch"),
        metric.optional("better", (it, key) -> it.constant(key, Better.class)));
  }

  static Map<String, Object> json(Metric metric) {
    return object(
        "name", metric.name(),
        "type", metric.kind(),
        "prediction", metric.prediction(),
        "label", metric.label(),
        "group", metric.group(),
        "mask", metric.mask(),
        "weight", metric.weight(),
        "ignore", metric.ignore(),
        "column", metric.column(),
        "logits", metric.logits(),
        "classes", metric.classes(),
        "top", metric.top(),
        "whole_batch", metric.wholeBatch(),
        "better", metric.better());
  }
}
