package scull.plan.yaml;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.diagnostic.DiagnosticType;
import scull.plan.spec.JobSpec;
import scull.plan.spec.MetricSpec;
import scull.plan.spec.MetricSpec.Better;
import scull.plan.spec.MetricSpec.Kind;

/** Reads {@code metrics}: a list of types, or a mapping from names to settings. */
final class MetricKeys {
  private static final DiagnosticType NEEDS_SETTINGS =
      DiagnosticType.error(
          "config-missing",
          "%s lists %s, which needs \"%s\"",
          "write the metrics as a mapping, such as {%2$s: {%3$s: NAME}}");

  private static final ImmutableMap<String, Kind> KINDS =
      Maps.uniqueIndex(List.of(Kind.values()), Kind::label);
  private static final ImmutableMap<String, Better> DIRECTIONS =
      ImmutableMap.of("higher", Better.HIGHER, "lower", Better.LOWER);

  private MetricKeys() {}

  static void read(Mapping keys, JobSpec.Builder job) {
    keys.get("metrics")
        .filter(metrics -> !metrics.isEmpty())
        .ifPresent(metrics -> job.metrics(metrics.isMapping() ? named(metrics) : listed(metrics)));
  }

  private static Map<String, MetricSpec> listed(Setting metrics) {
    Map<String, MetricSpec> found = new LinkedHashMap<>();
    for (Kind kind : metrics.list(item -> item.choice(KINDS)).orElse(ImmutableList.of())) {
      if (kind == Kind.GROUP_AUC || !kind.compares()) {
        metrics.report(
            NEEDS_SETTINGS.with(metrics.name(), kind.label(), kind.compares() ? "group" : "of"));
      }
      metrics.locateAs("metrics", kind.label());
      found.put(kind.label(), MetricSpec.of(kind));
    }
    return found;
  }

  private static Map<String, MetricSpec> named(Setting metrics) {
    Map<String, MetricSpec> found = new LinkedHashMap<>();
    for (Setting entry : metrics.entries()) {
      entry
          .mapping(keys -> kind(entry.key(), keys).map(kind -> metric(kind, keys)))
          .ifPresent(metric -> found.put(entry.key(), metric));
    }
    return found;
  }

  /** A metric that is named after its type need not repeat it. */
  private static Optional<Kind> kind(String name, Mapping keys) {
    return keys.get("type").isEmpty() && KINDS.containsKey(name)
        ? Optional.ofNullable(KINDS.get(name))
        : keys.type(KINDS);
  }

  /** Only the keys that suit the kind are asked for, so any other is reported. */
  private static MetricSpec metric(Kind kind, Mapping keys) {
    boolean compares = kind.compares();
    return new MetricSpec(
        kind,
        (compares ? keys.get("prediction") : keys.require("of")).flatMap(Setting::text),
        onlyIf(compares, keys, "label").flatMap(Setting::text),
        kind == Kind.GROUP_AUC ? keys.require("group").flatMap(Setting::text) : Optional.empty(),
        keys.get("mask").flatMap(Setting::text),
        keys.get("weight").flatMap(Setting::text),
        onlyIf(compares, keys, "ignore")
            .flatMap(it -> it.wholeNumber(Long.MIN_VALUE, Long.MAX_VALUE)),
        keys.get("column").flatMap(it -> it.wholeNumber(0, Integer.MAX_VALUE)),
        onlyIf(compares, keys, "logits").flatMap(Setting::bool),
        onlyIf(kind == Kind.ACCURACY, keys, "top")
            .flatMap(it -> it.wholeNumber(1, Integer.MAX_VALUE)),
        onlyIf(!compares, keys, "better").flatMap(it -> it.choice(DIRECTIONS)));
  }

  private static Optional<Setting> onlyIf(boolean suits, Mapping keys, String key) {
    return suits ? keys.get(key) : Optional.empty();
  }
}
