package scull.job.serve;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Lists;
import com.google.common.collect.Maps;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.Api;
import scull.ir.DataType;
import scull.ir.Internal;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.diagnostic.Wording;
import scull.job.json.Json;
import scull.job.manifest.ColumnEntries;
import scull.job.manifest.DenseEntry;
import scull.job.manifest.HeldEntry;
import scull.job.manifest.JobManifest;
import scull.job.manifest.ModelEntry;
import scull.job.manifest.SparseEntry;
import scull.job.manifest.StoredJob;
import scull.job.tables.RoleManifest;
import scull.passes.Pipeline;
import scull.passes.Role;
import scull.passes.lookup.FakeInitTables;
import scull.passes.lookup.FuseLookups;
import scull.passes.lookup.GuardIds;
import scull.passes.prune.PruneDeadOps;
import scull.passes.prune.PruneVars;
import scull.passes.rows.ReadRows;
import scull.passes.serve.PruneBlocks;
import scull.passes.serve.Signature;
import scull.plan.ProgramPlan;
import scull.plan.SparseTable;
import scull.plan.model.BatchUse;
import scull.plan.model.Embedding;
import scull.plan.model.Model;
import scull.plan.model.Source;
import scull.plan.spec.CsvSpec;
import scull.plan.spec.JobSpec;
import scull.serialization.files.OutputFiles;
import scull.serialization.program.ProgramFiles;

/**
 * A test program that pulls its embeddings from servers, and all that the launcher needs to run it.
 * It trains nothing, and changes no table.
 */
@Api
public final class Inference {
  public static final String FORMAT = "scull-inference";
  public static final int VERSION = 1;

  static final DiagnosticType OTHER_WIDTH =
      DiagnosticType.error(
          "table-width",
          "table \"%s\" is %s in the program, but the job's rows are %d float32 values",
          "name the job that trained this model");
  static final DiagnosticType NEEDED_WHOLE =
      DiagnosticType.error(
          "table-needed-whole",
          "table \"%s\" lives on the servers, which give only rows to a plain lookup, but %s",
          "use scull export, which puts the whole table in the model");
  static final DiagnosticType NOT_IN_JOB =
      DiagnosticType.error(
          "not-in-job",
          "job %s has no parameter %s",
          "name the job that trained this model; parameters are matched by name");
  static final DiagnosticType STAYS_LOCAL =
      DiagnosticType.notice(
          "local-table",
          "table \"%s\" is looked up locally, because %s",
          "it is loaded whole with the dense parameters");

  /** The data's slots, as job.json describes them. */
  private record Data(List<ModelEntry.Feed> feeds, boolean ordered, Optional<CsvSpec> csv) {}

  private final Prediction prediction;
  private final Servers servers;
  private final Data data;
  private final int index;
  private final ProgramPlan plan;
  private final Role role;

  private Inference(
      Prediction prediction, Servers servers, Data data, int index, Diagnostics diagnostics) {
    this.prediction = prediction;
    this.servers = servers;
    this.data = data;
    this.index = index;
    Model model = prediction.model();
    this.plan =
        new ProgramPlan(
            index,
            model,
            JobSpec.builder().build(),
            prediction.names(),
            pulled(prediction, servers, diagnostics),
            ImmutableList.of(),
            ImmutableMap.of(),
            ImmutableMap.of(),
            BatchUse.of(model));
    Role input = new Role("inference", prediction.role().main(), constants(prediction));
    Role plain =
        new Pipeline(
                ImmutableList.of(
                    new FuseLookups(plan, true),
                    new GuardIds(plan),
                    new ReadRows(plan, true),
                    new FakeInitTables(plan),
                    new PruneVars(ImmutableSet.copyOf(prediction.fetches()))))
            .run(ImmutableList.of(input), diagnostics, Pipeline.Observer.NONE)
            .get(0);
    this.role =
        plain.withMain(
            prediction
                .quickened(servers.manifest())
                .of(plain.main(), ImmutableSet.copyOf(prediction.fetches())));
  }

  /** For the first of the job's programs that has these variables. */
  public static Inference forJob(Path jobFolder, List<String> fetches, Diagnostics diagnostics) {
    return forJob(jobFolder, Optional.empty(), fetches, diagnostics);
  }

  /**
   * For a program of the job. A classic job has no tables of its own, so they are planned.
   *
   * @param program its name
   */
  public static Inference forJob(
      Path jobFolder, Optional<String> program, List<String> fetches, Diagnostics diagnostics) {
    StoredJob job = StoredJob.read(jobFolder);
    JobInput input = JobInput.choose(job, program, fetches, diagnostics);
    Prediction prediction = Prediction.of(input.source(), fetches);
    Data data = new Data(input.entry().feeds(), input.entry().feedsOrdered(), input.entry().csv());
    return new Inference(prediction, serversOf(job, prediction), data, input.index(), diagnostics);
  }

  /**
   * For another program, which shares the job's parameters by name.
   *
   * @hidden
   */
  @Internal
  public static Inference withTablesOf(
      Path jobFolder, Source source, List<String> fetches, Diagnostics diagnostics) {
    StoredJob job = StoredJob.read(jobFolder);
    Prediction prediction = Prediction.of(source, fetches);
    Set<String> trained = job.manifest().common().parameters();
    Dataflow flow = prediction.flow();
    List<String> foreign =
        prediction.model().parameters().keySet().stream()
            .filter(name -> flow.var(name).isPresent() && !trained.contains(name))
            .toList();
    if (!foreign.isEmpty()) {
      throw new ScullException(NOT_IN_JOB.with(jobFolder, Wording.list(foreign)));
    }
    Data data = dataOf(prediction, Servers.plannedFor(prediction, 1));
    return new Inference(prediction, serversOf(job, prediction), data, 0, diagnostics);
  }

  /**
   * With no job: every table that is marked as sparse, and only looked up, goes to the servers.
   *
   * @param fetches may be empty for a saved inference model, whose own are then taken
   * @hidden
   */
  @Internal
  public static Inference alone(Source source, List<String> fetches, Diagnostics diagnostics) {
    Prediction prediction = Prediction.of(source, fetches);
    Servers servers = Servers.plannedFor(prediction, JobSpec.builder().build().servers());
    return new Inference(prediction, servers, dataOf(prediction, servers), 0, diagnostics);
  }

  private static Servers serversOf(StoredJob job, Prediction prediction) {
    return job.manifest() instanceof JobManifest.Tables tables
        ? Servers.of(job.folder(), tables)
        : Servers.plannedFor(prediction, job.servers());
  }

  private static Data dataOf(Prediction prediction, Servers planned) {
    return new Data(
        planned.manifest().models().get(0).feeds(),
        prediction.model().feedsAreOrdered(),
        Optional.empty());
  }

  private static ImmutableMap<String, SparseTable> pulled(
      Prediction prediction, Servers servers, Diagnostics diagnostics) {
    Dataflow flow = prediction.flow();
    Map<String, Embedding> embeddings = Embedding.findAll(flow);
    ImmutableMap<String, SparseTable> remote =
        ImmutableMap.copyOf(Maps.filterKeys(servers.remote(), name -> flow.var(name).isPresent()));
    for (SparseTable table : remote.values()) {
      Embedding embedding = embeddings.get(table.name());
      if (embedding == null || prediction.fetches().contains(table.name())) {
        diagnostics.report(NEEDED_WHOLE.with(table.name(), "the program needs all of it"));
      } else if (embedding.otherUse().isPresent()) {
        int op = embedding.otherUse().getAsInt();
        diagnostics.report(NEEDED_WHOLE.with(table.name(), useBy(flow.op(op))).at(op, flow.op(op)));
      } else if (embedding.width() != table.width()
          || embedding.type().dataType() != DataType.FLOAT32) {
        String type = embedding.type().dataType().label() + embedding.type().shape();
        diagnostics.report(OTHER_WIDTH.with(table.name(), type, table.width()));
      }
    }
    for (Embedding embedding : embeddings.values()) {
      if (embedding.asksToBeRemote() && !remote.containsKey(embedding.name())) {
        String why =
            embedding.otherUse().stream()
                .mapToObj(op -> useBy(flow.op(op)))
                .findFirst()
                .orElse("no server answers lookups of it");
        diagnostics.report(STAYS_LOCAL.with(embedding.name(), why));
      }
    }
    diagnostics.throwIfErrors();
    return remote;
  }

  static String useBy(Op op) {
    return op.subBlocks().isEmpty()
        ? op.type() + " needs all of it"
        : "it is used inside " + op.type();
  }

  /** The startup program without the parameters, which must be loaded and never start afresh. */
  private static Program constants(Prediction prediction) {
    List<String> stored =
        prediction.role().main().root().vars().stream()
            .filter(
                var ->
                    var.persistable() && !prediction.model().parameters().containsKey(var.name()))
            .map(Var::name)
            .toList();
    return new PruneBlocks().apply(PruneDeadOps.slice(prediction.role().startup(), stored));
  }

  /** The test program. It has no feed or fetch ops. */
  public Program main() {
    return role.main();
  }

  /** The test program as a saved inference model holds it, with feed and fetch ops. */
  public Program withSignature() {
    return new Signature(usedFeeds(), fetches()).addTo(role.main());
  }

  /** Gives each remote table its shape, and fills the constants. */
  public Program startup() {
    return role.startup();
  }

  /**
   * The tables that the program pulls from.
   *
   * @hidden
   */
  @Internal
  public List<SparseTable> pulledTables() {
    return plan.sparse().values().asList();
  }

  /** The servers' tables, in the protobuf text that Paddle reads. */
  public byte[] tablesDescription() {
    return servers.description().toByteArray();
  }

  public ImmutableList<String> usedFeeds() {
    return prediction.usedFeeds();
  }

  public ImmutableList<String> fetches() {
    return prediction.fetches();
  }

  /** Writes main.pb, startup.pb, tables.pbtxt and, last, inference.json, for the launcher. */
  public void write(Path folder) {
    ProgramFiles.write(role.main(), folder.resolve("main.pb"));
    ProgramFiles.write(role.startup(), folder.resolve("startup.pb"));
    OutputFiles.write(folder.resolve(Servers.FILE), tablesDescription());
    JobManifest.Tables tables = servers.manifest();
    Map<String, Object> manifest =
        Json.object(
            "format", FORMAT,
            "format_version", VERSION,
            "servers", tables.common().servers(),
            "feeds", Lists.transform(data.feeds(), ModelEntry.Feed::json),
            "feeds_ordered", data.ordered(),
            "csv", data.csv().map(ColumnEntries::json),
            "used_feeds", usedFeeds(),
            "fetches", fetches(),
            "fetch_types", prediction.fetchTypes(),
            "sparse_tables", Lists.transform(tables.sparse(), SparseEntry::json),
            "dense_tables", Lists.transform(tables.dense(), DenseEntry::json),
            "held", Lists.transform(RoleManifest.ofPart(plan, role).held(), HeldEntry::json),
            "program", index);
    OutputFiles.write(folder.resolve("inference.json"), Json.write(manifest).getBytes(UTF_8));
  }
}
