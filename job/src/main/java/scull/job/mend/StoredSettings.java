package scull.job.mend;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.primitives.Ints;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import scull.heter.step.Placement;
import scull.job.manifest.DenseEntry;
import scull.job.manifest.JobManifest;
import scull.job.manifest.ModelEntry;
import scull.job.manifest.PipelineEntry;
import scull.job.manifest.StageEntry;
import scull.job.manifest.StoredJob;
import scull.plan.model.Source;
import scull.plan.spec.CommunicatorFlag;
import scull.plan.spec.Device;
import scull.plan.spec.HeterSpec;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.plan.spec.Speedup;
import scull.plan.spec.WorkerSpec;

/**
 * Works out the settings of a stored job from its files, since it keeps no job.yaml. Every choice
 * is stated, so that a default which has changed since does not change the job.
 */
final class StoredSettings {
  private StoredSettings() {}

  static JobSpec.Builder of(StoredJob job, List<Source> sources) {
    JobManifest.Common common = job.manifest().common();
    JobSpec.Builder spec =
        JobSpec.builder()
            .runtime(job.manifest().runtime())
            .mode(common.mode())
            .servers(common.servers())
            .trainers(common.trainers())
            .maxLead(common.maxLead())
            .warmStart(common.warmStart());
    for (CommunicatorFlag flag : CommunicatorFlag.values()) {
      Optional.ofNullable(common.communicator().get(flag.key()))
          .map(Ints::tryParse)
          .ifPresent(value -> spec.communicator(flag, value));
    }
    StoredTables.of(job, sources).forEach(spec::table);
    for (ModelEntry model : job.manifest().models()) {
      model.csv().ifPresent(spec::csv);
      model.feeds().forEach(feed -> feed.column().ifPresent(it -> spec.column(feed.name(), it)));
    }
    if (job.manifest() instanceof JobManifest.Classic classic) {
      spec.kSteps(classic.kSteps()).classic(classic.slicing());
      classic
          .scheduledRates()
          .forEach(
              rate -> spec.schedule(rate, StoredSchedules.computing(job.main("reference"), rate)));
    } else {
      addTables((JobManifest.Tables) job.manifest(), spec);
    }
    return spec;
  }

  private static void addTables(JobManifest.Tables job, JobSpec.Builder spec) {
    spec.threads(job.threads())
        .denseTablePerParameter(
            job.dense().stream()
                .allMatch(
                    table ->
                        table.rule() == DenseEntry.Rule.SUMMARY || table.parameters().size() == 1));
    job.roles()
        .forEach(
            role ->
                role.schedules()
                    .forEach(
                        (rate, schedule) -> spec.schedule(rate, StoredSchedules.of(schedule))));
    for (Speedup pass : Speedup.values()) {
      spec.pass(
          pass,
          job.roles().get(0).passes().stream()
              .anyMatch(ran -> ran.on() && ran.name().equals(pass.label())));
    }
    job.pipeline().map(StoredSettings::pipeline).ifPresent(spec::heter);
    if (job.common().mode() == Mode.GEO) {
      spec.kSteps(job.geoSteps());
    } else if (job.common().mode() == Mode.ASYNC && job.pipeline().isEmpty()) {
      // Only whether the launcher may use the worker matters, since the stored description stays.
      spec.worker(
          job.nativeLoop()
              ? WorkerSpec.defaultFor(Mode.ASYNC)
              : new WorkerSpec.Hogwild(WorkerSpec.Loop.DEFAULTS));
    }
  }

  private static HeterSpec pipeline(PipelineEntry pipeline) {
    List<StageEntry> stages = pipeline.stages();
    Optional<Device> standIn =
        stages.stream()
            .filter(stage -> !stage.runsOn().equals(stage.device()))
            .findFirst()
            .map(StageEntry::runsOn)
            .flatMap(Device::parse);
    Optional<Device> added =
        device(
            stages,
            stage ->
                pipeline.autoPlace()
                    && !stage.device().equals(Device.CPU.label())
                    && !hasOps(stage, Placement.Reason.LABEL));
    return new HeterSpec(
        pipeline.autoPlace(),
        device(stages, stage -> hasOps(stage, Placement.Reason.DEFAULT_DEVICE)),
        standIn.or(() -> added),
        pipeline.microbatches(),
        stages.stream().map(StageEntry::replicas).collect(toImmutableList()),
        pipeline.costs());
  }

  private static Optional<Device> device(List<StageEntry> stages, Predicate<StageEntry> wanted) {
    return stages.stream()
        .filter(wanted)
        .findFirst()
        .map(StageEntry::device)
        .flatMap(Device::parse);
  }

  private static boolean hasOps(StageEntry stage, Placement.Reason reason) {
    return stage.placement().stream().anyMatch(group -> group.reason().equals(reason.label()));
  }
}
