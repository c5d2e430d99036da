package scull.plan.yaml;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import scull.ir.diagnostic.DiagnosticType;
import scull.plan.spec.Count;
import scull.plan.spec.WorkerSpec;
import scull.plan.spec.WorkerSpec.Cvm;
import scull.plan.spec.WorkerSpec.Loop;
import scull.plan.spec.WorkerSpec.Pipeline;

/** Reads {@code worker}: a type alone, or a mapping with a type and that type's options. */
final class WorkerKeys {
  private static final DiagnosticType STAGE_COUNT =
      DiagnosticType.error(
          "config-worker",
          "%s must have a count for each stage, but has %d, and stages is %d",
          "correct one of them");

  private static final int MOST_STAGES = 1_000;

  private enum Type {
    HOGWILD,
    DOWNPOUR_LITE,
    DOWNPOUR_SGD,
    DOWNPOUR_SGD_OPT,
    SECTION,
    HETER_SECTION
  }

  // Paddle's Python class names match the first six; the rest are its C++ classes.
  private static final ImmutableMap<String, Type> TYPES =
      ImmutableMap.<String, Type>builder()
          .put("hogwild", Type.HOGWILD)
          .put("downpour-lite", Type.DOWNPOUR_LITE)
          .put("downpour-sgd", Type.DOWNPOUR_SGD)
          .put("downpour-sgd-opt", Type.DOWNPOUR_SGD_OPT)
          .put("section", Type.SECTION)
          .put("heter-section", Type.HETER_SECTION)
          .put("HogwildWorker", Type.HOGWILD)
          .put("DownpourLiteWorker", Type.DOWNPOUR_LITE)
          .put("DownpourWorker", Type.DOWNPOUR_SGD)
          .put("DownpourWorkerOpt", Type.DOWNPOUR_SGD_OPT)
          .put("SectionWorker", Type.SECTION)
          .put("HeterSectionWorker", Type.HETER_SECTION)
          .buildOrThrow();
  private static final ImmutableMap<String, Cvm> CVM =
      ImmutableMap.of("keep", Cvm.KEEP, "strip", Cvm.STRIP, "none", Cvm.NONE);
  private static final ImmutableMap<String, Boolean> INTERLEAVED =
      ImmutableMap.of("F-then-B", false, "1F1B", true);

  private WorkerKeys() {}

  static Optional<WorkerSpec> read(Setting setting) {
    return setting.isMapping()
        ? setting.mapping(keys -> keys.type(TYPES).map(type -> worker(type, keys)))
        : setting.choice(TYPES).map(type -> worker(type, Mapping.empty(setting)));
  }

  private static WorkerSpec worker(Type type, Mapping keys) {
    return switch (type) {
      case HOGWILD -> new WorkerSpec.Hogwild(loop(keys));
      case DOWNPOUR_LITE -> new WorkerSpec.DownpourLite(loop(keys));
      case DOWNPOUR_SGD ->
          new WorkerSpec.DownpourSgd(loop(keys), cvm(keys), conditionalPushes(keys));
      case DOWNPOUR_SGD_OPT ->
          new WorkerSpec.DownpourSgdOpt(
              loop(keys), cvm(keys), names(keys, "local_tables"), names(keys, "async_tables"));
      case SECTION ->
          new WorkerSpec.Section(
              pipeline(keys, 1),
              keys.get("schedule_mode").flatMap(order -> order.choice(INTERLEAVED)).orElse(true),
              keys.integer("start_cpu_core_id", 0, Integer.MAX_VALUE).orElse(0),
              keys.integer("place_id", 0, Integer.MAX_VALUE).orElse(0));
      case HETER_SECTION -> heterSection(keys);
    };
  }

  private static Loop loop(Mapping keys) {
    return new Loop(
        keys.get("infer").flatMap(Setting::bool).orElse(false),
        names(keys, "skip_ops"),
        names(keys, "stat_vars"));
  }

  private static Optional<Cvm> cvm(Mapping keys) {
    return keys.get("cvm").flatMap(cvm -> cvm.choice(CVM));
  }

  private static ImmutableMap<Integer, Integer> conditionalPushes(Mapping keys) {
    Map<Integer, Integer> tables = new LinkedHashMap<>();
    for (Setting push :
        keys.get("conditional_pushes").map(Setting::entries).orElse(ImmutableList.of())) {
      Optional<Integer> condition = push.keyAsValue().integer(0, Integer.MAX_VALUE);
      Optional<Integer> table = push.integer(0, Integer.MAX_VALUE);
      if (condition.isPresent() && table.isPresent()) {
        tables.put(condition.get(), table.get());
      }
    }
    return ImmutableMap.copyOf(tables);
  }

  private static Pipeline pipeline(Mapping keys, int defaultStages) {
    // After a faulty count, any stage passes: one mistake gets one error.
    int stages =
        keys.get("stages")
            .map(count -> count.integer(1, MOST_STAGES).orElse(MOST_STAGES))
            .orElse(defaultStages);
    return new Pipeline(
        keys.integer("microbatches", 1, Integer.MAX_VALUE).orElse(1),
        keys.integer("stage", 0, stages - 1).orElse(0),
        stages);
  }

  private static WorkerSpec heterSection(Mapping keys) {
    Optional<Setting> countsKey = keys.get("stage_trainers");
    ImmutableList<Integer> counts =
        countsKey
            .flatMap(list -> list.list(count -> count.integer(1, Count.TRAINERS.limit())))
            .orElse(ImmutableList.of());
    Pipeline pipeline = pipeline(keys, Math.max(1, counts.size()));
    if (!counts.isEmpty() && counts.size() != pipeline.stages()) {
      Setting list = countsKey.orElseThrow();
      list.report(STAGE_COUNT.with(list.name(), counts.size(), pipeline.stages()));
    }
    return new WorkerSpec.HeterSection(pipeline, counts);
  }

  private static ImmutableList<String> names(Mapping keys, String key) {
    return keys.get(key).flatMap(Setting::names).orElse(ImmutableList.of());
  }
}
