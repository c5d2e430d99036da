package scull.job.tables;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Sets;
import com.google.protobuf.ByteString;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ForkJoinTask;
import scull.ir.Program;
import scull.ir.VarType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.edit.Edit;
import scull.ir.limit.Limit;
import scull.job.manifest.CoordinationEntry;
import scull.job.manifest.JobManifest;
import scull.job.manifest.Manifests;
import scull.job.manifest.PipelineEntry;
import scull.passes.Role;
import scull.passes.prune.PruneDeadOps;
import scull.plan.Plan;
import scull.plan.SparseTable;
import scull.plan.model.Source;
import scull.plan.spec.CommunicatorFlags;
import scull.serialization.program.ProgramFiles;
import scull.serialization.trainer.TrainerDescription;

/** Gathers the files of a job on the tables runtime. */
public final class TablesFolder {
  private final Plan plan;
  private final List<Trainer> trainers;
  private final CoordinationEntry coordination;

  /** Programs are encoded on other threads, since that takes as long as rewriting them. */
  private final Map<String, ForkJoinTask<ByteString>> files = new LinkedHashMap<>();

  /**
   * Starts with the tables, and each trainer's input, programs and seeds.
   *
   * @param clients the processes that train
   */
  public TablesFolder(Plan plan, List<Trainer> trainers, int clients) {
    Limit.PIPELINE_PROCESSES.require(clients, "the job");
    this.plan = plan;
    this.trainers = List.copyOf(trainers);
    this.coordination = Coordination.of(plan, trainers, clients);
    files.put(JobPaths.TABLES, text(ServerTables.of(plan, coordination).text()));
    for (Trainer trainer : trainers) {
      Source source = trainer.plan().model().source();
      addPrograms(new Role(JobPaths.input(trainer.plan()), source.main(), source.startup()));
      addPrograms(trainer.role());
      files.put(trainer.role().name() + "/eval.pb", bytes(trainer.evaluation()));
      for (SparseTable table : trainer.plan().sparse().values()) {
        if (table.holding().trainersPullRows() && table.seeded()) {
          files.computeIfAbsent(
              JobPaths.seed(table), path -> bytes(initializer(source.startup(), table.name())));
        }
      }
    }
  }

  /** A role's name is that of its folder. */
  public void addPrograms(Role role) {
    files.put(role.name() + "/main.pb", bytes(role.main()));
    files.put(role.name() + "/startup.pb", bytes(role.startup()));
  }

  public void addDescription(Role role, TrainerDescription description) {
    files.put(role.name() + "/trainer.pbtxt", text(description.text()));
  }

  /** The content of tables.pbtxt. */
  public ByteString description() {
    return requireNonNull(files.get(JobPaths.TABLES)).join();
  }

  public JobManifest.Tables manifest(Optional<PipelineEntry> pipeline, Diagnostics diagnostics) {
    Map<String, String> communicator =
        CommunicatorFlags.resolve(plan.spec(), System.getenv(), diagnostics);
    return TablesManifest.of(
        plan,
        JobManifest.Common.of(
            plan, communicator, Sets.union(files.keySet(), JobPaths.givenValues(plan).keySet())),
        trainers,
        coordination,
        pipeline);
  }

  /** Every file, job.json among them. */
  public ImmutableMap<String, ByteString> finish(
      Optional<PipelineEntry> pipeline, Diagnostics diagnostics) {
    JobManifest manifest = manifest(pipeline, diagnostics);
    // Joining the latest first lets this thread take on those that have not begun.
    ImmutableList.copyOf(files.values()).reverse().forEach(ForkJoinTask::quietlyJoin);
    ImmutableMap.Builder<String, ByteString> all = ImmutableMap.builder();
    files.forEach((path, content) -> all.put(path, content.join()));
    return all.put(Manifests.JOB_FILE, Manifests.encode(manifest)).buildOrThrow();
  }

  /** The user's ops that fill one table, as a plain tensor. */
  private static Program initializer(Program startup, String table) {
    Edit edit = new Edit(PruneDeadOps.excerpt(startup, table), "");
    edit.declare(edit.var(table).withType(VarType.dense(edit.tensor(table))));
    return edit.apply();
  }

  private static ForkJoinTask<ByteString> text(String content) {
    return ForkJoinTask.adapt(() -> ByteString.copyFromUtf8(content)).fork();
  }

  private static ForkJoinTask<ByteString> bytes(Program program) {
    return ForkJoinTask.adapt(() -> ProgramFiles.toByteString(program)).fork();
  }
}
