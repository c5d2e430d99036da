package scull.plan.yaml;

import com.google.common.collect.ImmutableMap;
import java.util.Optional;
import scull.plan.spec.Count;
import scull.plan.spec.Device;
import scull.plan.spec.HeterSpec;
import scull.plan.spec.JobSpec;

/** Reads {@code heter}: true, false, or a mapping of the pipeline's settings. */
final class HeterKeys {
  private static final int LARGEST_EXTENT = 1 << 20;

  private HeterKeys() {}

  static void read(Setting setting, JobSpec.Builder job) {
    Optional<HeterSpec> heter =
        setting.isMapping() || setting.isEmpty()
            ? setting.mapping(keys -> Optional.of(heter(keys)))
            : setting.bool().filter(on -> on).map(on -> HeterSpec.DEFAULTS);
    heter.ifPresent(job::heter);
    heter
        .map(HeterSpec::replicas)
        .filter(counts -> counts.size() > 1)
        .ifPresent(counts -> job.trainers(counts.get(0)));
  }

  private static HeterSpec heter(Mapping keys) {
    HeterSpec defaults = HeterSpec.DEFAULTS;
    return new HeterSpec(
        keys.get("auto_place").flatMap(Setting::bool).orElse(false),
        keys.get("default_device").flatMap(HeterKeys::device),
        keys.get("heter_worker_device_guard").flatMap(HeterKeys::device),
        keys.integer("microbatches", 1, HeterSpec.MOST_MICROBATCHES)
            .orElse(defaults.microbatches()),
        keys.get("replicas")
            .flatMap(list -> list.list(count -> count.integer(1, Count.TRAINERS.limit())))
            .filter(counts -> !counts.isEmpty())
            .orElse(defaults.replicas()),
        keys.get("costs")
            .flatMap(costs -> costs.mapping(HeterKeys::costs))
            .orElse(defaults.costs()));
  }

  private static Optional<HeterSpec.Costs> costs(Mapping keys) {
    HeterSpec.Costs defaults = HeterSpec.Costs.DEFAULTS;
    ImmutableMap.Builder<Device.Kind, Double> speeds = ImmutableMap.builder();
    defaults
        .gflops()
        .forEach(
            (kind, speed) ->
                speeds.put(
                    kind, keys.number(kind.label() + "_gflops", Interval.POSITIVE).orElse(speed)));
    return Optional.of(
        new HeterSpec.Costs(
            speeds.buildOrThrow(),
            keys.number("link_gigabytes_per_second", Interval.POSITIVE)
                .orElse(defaults.gigabytesPerSecond()),
            keys.integer("batch_size", 1, LARGEST_EXTENT).orElse(defaults.batchSize()),
            keys.integer("sequence_length", 1, LARGEST_EXTENT).orElse(defaults.sequenceLength())));
  }

  private static Optional<Device> device(Setting setting) {
    return setting
        .text()
        .flatMap(
            label ->
                Device.parse(label)
                    .or(
                        () ->
                            setting.reject(
                                "cpu, gpu or xpu, with an index such as gpu:1 if you like")));
  }
}
