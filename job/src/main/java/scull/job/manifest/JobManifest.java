package scull.job.manifest;

import static com.google.common.collect.ImmutableSet.toImmutableSet;
import static scull.job.json.Json.object;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Lists;
import com.google.common.collect.Streams;
import com.google.common.primitives.Ints;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import scull.ir.limit.Limit;
import scull.job.json.Fields;
import scull.plan.Plan;
import scull.plan.spec.ClassicSpec;
import scull.plan.spec.CommunicatorFlag;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.plan.spec.RuntimeKind;
import scull.plan.spec.Speedup;
import scull.plan.spec.WarmStartSpec;

/** The content of job.json: the plan, and all that the launcher needs to know. */
public sealed interface JobManifest {
  Common common();

  RuntimeKind runtime();

  /** The job's programs, in the order in which they train. */
  List<ModelEntry> models();

  /** The folder that holds a program as the user wrote it. */
  String input(int program);

  /** The folder of the first trainer's programs. */
  String firstRole();

  /**
   * Whether the job's settings leave a pass on. A job from before that pass does, unless it is
   * classic: the Paddle of those lacks the ops.
   */
  default boolean allows(Speedup pass) {
    return this instanceof Tables tables
        && tables.roles().get(0).passes().stream()
            .noneMatch(entry -> !entry.on() && entry.name().equals(pass.label()));
  }

  /** As {@link Json#write} takes it. */
  Map<String, Object> json();

  /** The same programs, as another Scull judges them. */
  JobManifest with(Common other);

  /** With the metrics of another manifest of the same programs. */
  JobManifest withMetricsOf(JobManifest other);

  /**
   * What a job has on either runtime.
   *
   * @param writtenBy empty for a job from before Scull recorded that
   * @param perTrainer state that each trainer keeps to itself
   * @param files job.json among them
   */
  record Common(
      Optional<String> writtenBy,
      Mode mode,
      int servers,
      int trainers,
      int maxLead,
      Map<String, String> communicator,
      List<VerdictEntry> verdicts,
      List<String> perTrainer,
      WarmStartSpec warmStart,
      List<String> files) {
    /**
     * @param files all but job.json
     */
    public static Common of(Plan plan, Map<String, String> communicator, Set<String> files) {
      JobSpec spec = plan.spec();
      return new Common(
          Optional.of(Release.NAME),
          spec.mode(),
          spec.servers(),
          spec.trainers(),
          spec.maxLead(),
          communicator,
          Lists.transform(plan.verdicts(), VerdictEntry::of),
          List.copyOf(plan.perTrainer()),
          spec.warmStart(),
          Stream.concat(Stream.of(Manifests.JOB_FILE), files.stream()).toList());
    }

    static Common read(Fields job) {
      return new Common(
          job.optional("written_by", Fields::text),
          job.constant("mode", Mode.class),
          job.count("servers", Limit.SERVERS),
          job.count("trainers", Limit.TRAINERS),
          job.index("max_lead"),
          job.named("communicator", Fields::text),
          job.each("verdicts", VerdictEntry::read),
          job.texts("per_trainer"),
          job.optional("warm_start", Fields::object)
              .map(it -> new WarmStartSpec(it.named("rename", Fields::text), it.texts("fresh")))
              .orElse(WarmStartSpec.NONE),
          Manifests.paths(job, "files"));
    }

    /** With the verdicts that this Scull vouches for. */
    public Common withVerdicts(List<VerdictEntry> others) {
      return new Common(
          Optional.of(Release.NAME),
          mode,
          servers,
          trainers,
          maxLead,
          communicator,
          others,
          perTrainer,
          warmStart,
          files);
    }

    public ImmutableSet<String> parameters() {
      return verdicts.stream().map(VerdictEntry::parameter).collect(toImmutableSet());
    }

    Map<String, Object> around(RuntimeKind runtime, Map<String, Object> own) {
      Map<String, Object> job =
          object(
              "written_by",
              writtenBy,
              "runtime",
              runtime.label(),
              "mode",
              mode.label(),
              "servers",
              servers,
              "trainers",
              trainers,
              "max_lead",
              maxLead,
              "communicator",
              communicator);
      job.putAll(own);
      if (!warmStart.equals(WarmStartSpec.NONE)) {
        job.put("warm_start", object("rename", warmStart.renames(), "fresh", warmStart.fresh()));
      }
      job.putAll(
          object(
              "verdicts",
              Lists.transform(verdicts, VerdictEntry::json),
              "per_trainer",
              perTrainer,
              "files",
              files));
      return job;
    }
  }

  /**
   * A job for servers that are C++ tables.
   *
   * @param nativeLoop whether the launcher may hand trainer.pbtxt to Paddle's C++ loop
   * @param pipeline if present, the one role is the model as a whole
   */
  record Tables(
      Common common,
      int threads,
      boolean nativeLoop,
      List<SparseEntry> sparse,
      List<DenseEntry> dense,
      CoordinationEntry coordination,
      List<RoleEntry> roles,
      Optional<PipelineEntry> pipeline)
      implements JobManifest {
    static Tables read(Fields job) {
      Tables tables =
          new Tables(
              Common.read(job),
              job.count("threads", Limit.THREADS),
              job.flag("native_loop"),
              job.each("sparse_tables", SparseEntry::read),
              job.each("dense_tables", DenseEntry::read),
              CoordinationEntry.read(job.object("coordination")),
              job.atLeast(1, "roles", RoleEntry::read),
              job.optional("heter", Fields::object).map(PipelineEntry::read));
      if (tables.common.mode() == Mode.GEO && tables.geoSteps() < 1) {
        throw job.object("communicator")
            .wrong(CommunicatorFlag.MAX_MERGE_VAR_NUM.key(), "a number of steps");
      }
      return tables;
    }

    /** In geo mode, the steps between exchanges. */
    public int geoSteps() {
      String steps =
          common.communicator().getOrDefault(CommunicatorFlag.MAX_MERGE_VAR_NUM.key(), "");
      return Objects.requireNonNullElse(Ints.tryParse(steps), 0);
    }

    @Override
    public RuntimeKind runtime() {
      return RuntimeKind.TABLES;
    }

    @Override
    public List<ModelEntry> models() {
      return roles.stream().map(RoleEntry::model).toList();
    }

    @Override
    public String input(int program) {
      return roles.get(program).input();
    }

    @Override
    public String firstRole() {
      return roles.get(0).folder();
    }

    @Override
    public Tables withMetricsOf(JobManifest other) {
      List<RoleEntry> measured =
          Streams.zip(
                  roles.stream(),
                  other.models().stream(),
                  (role, model) -> role.with(role.model().with(model.metrics())))
              .toList();
      return new Tables(
          common, threads, nativeLoop, sparse, dense, coordination, measured, pipeline);
    }

    @Override
    public Tables with(Common other) {
      return new Tables(other, threads, nativeLoop, sparse, dense, coordination, roles, pipeline);
    }

    @Override
    public Map<String, Object> json() {
      Map<String, Object> own =
          object(
              "threads",
              threads,
              "native_loop",
              nativeLoop,
              "sparse_tables",
              Lists.transform(sparse, SparseEntry::json),
              "dense_tables",
              Lists.transform(dense, DenseEntry::json),
              "coordination",
              coordination.json(),
              "roles",
              Lists.transform(roles, RoleEntry::json));
      pipeline.ifPresent(stages -> own.put("heter", stages.json()));
      return common.around(runtime(), own);
    }
  }

  /**
   * A job for Paddle 1.8.5, whose servers are programs.
   *
   * @param trainerFolders and {@code serverFolders} are by rank
   * @param remoteTables those whose rows trainers pull
   */
  record Classic(
      Common common,
      int kSteps,
      ClassicSpec slicing,
      ModelEntry model,
      List<String> trainerFolders,
      List<String> serverFolders,
      List<String> remoteTables,
      List<UpdateEntry> updates,
      List<StoredEntry> stored,
      List<String> scheduledRates,
      ClassicBindings bindings)
      implements JobManifest {
    private enum Kind {
      TRAINER,
      SERVER
    }

    static Classic read(Fields job) {
      Common common = Common.read(job);
      Classic classic =
          new Classic(
              common,
              job.count("k_steps"),
              new ClassicSpec(
                  job.constant("dispatch", ClassicSpec.Dispatch.class),
                  job.index("min_block_size")),
              ModelEntry.read(job),
              folders(job, Kind.TRAINER),
              folders(job, Kind.SERVER),
              job.texts("remote_tables"),
              job.each("updates", UpdateEntry::read),
              job.each("stored", stored -> StoredEntry.read(stored, common.servers())),
              job.texts("scheduled_rates"),
              ClassicBindings.read(job.object("bindings")));
      if (classic.trainerFolders.size() != common.trainers()
          || classic.serverFolders.size() != common.servers()
          || classic.bindings.endpoints().size() != common.servers()) {
        throw job.wrong("roles", "a list of every trainer and server");
      }
      return classic;
    }

    private static List<String> folders(Fields job, Kind kind) {
      return job.each("roles", role -> role).stream()
          .filter(role -> role.constant("kind", Kind.class) == kind)
          .map(role -> Manifests.path(role, "folder"))
          .toList();
    }

    private static Stream<Map<String, Object>> roles(Kind kind, List<String> folders) {
      return IntStream.range(0, folders.size())
          .mapToObj(rank -> object("kind", kind, "rank", rank, "folder", folders.get(rank)));
    }

    @Override
    public RuntimeKind runtime() {
      return RuntimeKind.CLASSIC;
    }

    @Override
    public List<ModelEntry> models() {
      return List.of(model);
    }

    @Override
    public String input(int program) {
      return "input";
    }

    @Override
    public String firstRole() {
      return trainerFolders.get(0);
    }

    @Override
    public Classic with(Common other) {
      return with(other, model);
    }

    @Override
    public Classic withMetricsOf(JobManifest other) {
      return with(common, model.with(other.models().get(0).metrics()));
    }

    private Classic with(Common otherCommon, ModelEntry otherModel) {
      return new Classic(
          otherCommon,
          kSteps,
          slicing,
          otherModel,
          trainerFolders,
          serverFolders,
          remoteTables,
          updates,
          stored,
          scheduledRates,
          bindings);
    }

    @Override
    public Map<String, Object> json() {
      Map<String, Object> own =
          object(
              "k_steps",
              kSteps,
              "dispatch",
              slicing.dispatch(),
              "min_block_size",
              slicing.minBlockSize());
      own.putAll(model.json());
      own.putAll(
          object(
              "roles",
                  Stream.concat(
                          roles(Kind.TRAINER, trainerFolders), roles(Kind.SERVER, serverFolders))
                      .toList(),
              "remote_tables", remoteTables,
              "updates", Lists.transform(updates, UpdateEntry::json),
              "stored", Lists.transform(stored, StoredEntry::json),
              "scheduled_rates", scheduledRates,
              "bindings", bindings.json()));
      return common.around(runtime(), own);
    }
  }
}
