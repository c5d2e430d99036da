package scull.job.check;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Maps;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;
import scull.job.manifest.ClassicBindings;
import scull.job.manifest.CoordinationEntry;
import scull.job.manifest.JobManifest;
import scull.job.manifest.ModelEntry;
import scull.job.manifest.RoleEntry;
import scull.job.manifest.ScheduleEntry;
import scull.job.manifest.SparseEntry;
import scull.job.manifest.StageEntry;
import scull.job.manifest.StoredEntry;
import scull.job.manifest.VerdictEntry;
import scull.job.manifest.Wiring;
import scull.serialization.tables.DescribedTables;
import scull.serialization.trainer.DescribedTrainer;
import scull.verify.classic.ClassicJob;
import scull.verify.step.Binding;
import scull.verify.step.Formula;
import scull.verify.step.Promises;
import scull.verify.tables.TablesJob;

/** Turns a job's manifest and files into what the checker judges. It consults no plan. */
record JobReader(JobFiles files, JobManifest.Common common) {
  TablesJob tables(JobManifest.Tables job) {
    CoordinationEntry coordination = job.coordination();
    Map<Long, Long> mail = new LinkedHashMap<>();
    coordination.mailboxes().forEach(id -> mail.put(id.longValue(), coordination.mailboxSize()));
    coordination.outboxes().forEach(id -> mail.put(id.longValue(), coordination.outboxSize()));
    return new TablesJob(
        common.mode(),
        common.servers(),
        common.trainers(),
        DescribedTables.parse(files.text("tables.pbtxt"), "tables.pbtxt"),
        job.sparse().stream().map(this::sparse).toList(),
        job.dense().stream()
            .map(
                table ->
                    new TablesJob.Dense(
                        table.id(), table.rule().label(), table.size(), table.parameters()))
            .toList(),
        mail,
        job.roles().stream().map(role -> training(job, role)).toList());
  }

  private TablesJob.Sparse sparse(SparseEntry table) {
    return new TablesJob.Sparse(
        table.id(),
        table.name(),
        table.width(),
        table.bounded(),
        table.shards(),
        table.holding(),
        table.ruleKind(),
        table.format(),
        table.seed().map(path -> Map.entry(path, files.program(path))));
  }

  private TablesJob.Training training(JobManifest.Tables job, RoleEntry role) {
    return new TablesJob.Training(
        files.programs(role.input()),
        promises(
            role.model(),
            ImmutableMap.copyOf(
                Maps.transformValues(
                    role.schedules(), schedule -> Optional.of(formula(schedule))))),
        files.programs(role.folder()),
        job.pipeline()
            .map(pipeline -> pipeline.stages().stream().map(this::stage).toList())
            .orElseGet(
                () ->
                    List.of(
                        role(
                            role.folder(),
                            role.wiring(),
                            role.exchanges(),
                            job.nativeLoop(),
                            Optional.empty()))));
  }

  private TablesJob.Role stage(StageEntry stage) {
    List<TablesJob.BindingSite> sites =
        stage.bindingSites().stream()
            .map(
                site ->
                    new TablesJob.BindingSite(
                        site.block(), site.op(), site.attribute(), site.value()))
            .toList();
    return role(
        stage.folder(),
        stage.wiring(),
        List.of(),
        true,
        Optional.of(
            new TablesJob.Stage(stage.runsOn().startsWith("cpu"), stage.replicas(), sites)));
  }

  private TablesJob.Role role(
      String folder,
      Wiring wiring,
      List<RoleEntry.Exchange> exchanges,
      boolean isDescribed,
      Optional<TablesJob.Stage> stage) {
    String description = folder + "/trainer.pbtxt";
    Wiring.Bindings bindings = wiring.bindings();
    Map<Binding, String> variables = new EnumMap<>(Binding.class);
    variables.put(Binding.STEPS, bindings.steps());
    variables.put(Binding.LOSS_TOTAL, bindings.lossTotal());
    bindings.otherSteps().ifPresent(name -> variables.put(Binding.OTHER_STEPS, name));
    bindings.batchShare().ifPresent(name -> variables.put(Binding.BATCH_SHARE, name));
    bindings.pusher().ifPresent(name -> variables.put(Binding.PUSHER, name));
    bindings.pushers().ifPresent(name -> variables.put(Binding.PUSHERS, name));
    bindings.evenShare().ifPresent(name -> variables.put(Binding.EVEN_SHARE, name));
    return new TablesJob.Role(
        folder,
        files.programs(folder),
        index(wiring.receipts(), receipt -> (long) receipt.table(), Wiring.Receipt::into),
        variables,
        index(bindings.markers(), Wiring.Marker::ids, marker -> (long) marker.table()),
        index(
            exchanges,
            RoleEntry.Exchange::name,
            each -> each.keys().map(TablesJob.Role::dealtBy).orElse(each.combine())),
        isDescribed
            ? Optional.of(DescribedTrainer.parse(files.text(description), description))
            : Optional.empty(),
        stage);
  }

  private static Formula formula(ScheduleEntry schedule) {
    return new Formula(
        schedule.type(),
        schedule.numbers(),
        schedule.inner().map(JobReader::formula),
        schedule.expression());
  }

  ClassicJob classic(JobManifest.Classic job) {
    Set<String> listed = Set.copyOf(common.files());
    ClassicBindings bindings = job.bindings();
    Map<Binding, String> variables = new EnumMap<>(Binding.class);
    bindings.steps().ifPresent(name -> variables.put(Binding.STEPS, name));
    bindings.batchShare().ifPresent(name -> variables.put(Binding.BATCH_SHARE, name));
    bindings.tick().ifPresent(name -> variables.put(Binding.TICK, name));
    return new ClassicJob(
        common.mode(),
        files.programs("lowered"),
        files.programs(job.input(0)).names(),
        promises(job.model(), Maps.toMap(job.scheduledRates(), rate -> Optional.empty())),
        job.trainerFolders().stream().map(folder -> trainer(folder, listed)).toList(),
        job.serverFolders().stream().map(files::programs).toList(),
        bindings.endpoints(),
        job.stored().stream().map(JobReader::stored).toList(),
        Set.copyOf(job.remoteTables()),
        variables);
  }

  private ClassicJob.TrainerFiles trainer(String folder, Set<String> listed) {
    List<String> others =
        Stream.of("idle.pb", "exchange.pb", "communicator.pb")
            .filter(name -> listed.contains(folder + "/" + name))
            .toList();
    return new ClassicJob.TrainerFiles(
        folder,
        files.programs(folder),
        Maps.toMap(others, name -> files.program(folder + "/" + name)));
  }

  private static ClassicJob.Stored stored(StoredEntry stored) {
    return new ClassicJob.Stored(
        stored.held().name(),
        stored.held().parameter(),
        stored.sliced(),
        stored.pieces().stream()
            .map(
                piece ->
                    new ClassicJob.Piece(
                        piece.server(), piece.name(), piece.firstRow(), piece.shape()))
            .toList());
  }

  private Promises promises(ModelEntry model, Map<String, Optional<Formula>> schedules) {
    return new Promises(
        model.loss(),
        model.lossSums(),
        ImmutableSet.copyOf(model.feedNames()),
        model.ranked(),
        schedules,
        index(common.verdicts(), VerdictEntry::parameter, VerdictEntry::deviations));
  }

  private static <T, K, V> Map<K, V> index(
      List<T> items, Function<T, K> key, Function<T, V> value) {
    Map<K, V> found = new LinkedHashMap<>();
    items.forEach(item -> found.put(key.apply(item), value.apply(item)));
    return found;
  }
}
