package scull.job.tables;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import scull.ir.Program;
import scull.ir.VarType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.edit.Edit;
import scull.job.json.Json;
import scull.job.worker.TrainerDescriptions;
import scull.passes.Role;
import scull.passes.prune.PruneDeadOps;
import scull.passes.prune.PruneVars;
import scull.plan.Plan;
import scull.plan.SparseTable;
import scull.plan.model.Source;
import scull.plan.spec.CommunicatorFlags;
import scull.serialization.program.ProgramFiles;

/** A job on the tables runtime: its trainers, and the files that the launcher reads. */
public record TablesJob(ImmutableList<Role> roles, ImmutableMap<String, ByteString> files) {
  public static TablesJob of(Plan plan, Diagnostics diagnostics) {
    List<Trainer> trainers =
        plan.programs().stream().map(program -> Trainer.of(program, diagnostics)).toList();
    Coordination coordination = Coordination.of(plan, trainers);
    Map<String, ByteString> files = new LinkedHashMap<>();
    files.put(JobPaths.TABLES, ByteString.copyFromUtf8(ServerTables.of(plan, coordination).text()));
    for (Trainer trainer : trainers) {
      Source source = trainer.plan().model().source();
      String input = JobPaths.input(trainer.plan());
      String role = JobPaths.role(trainer.plan());
      files.put(input + "/main.pb", bytes(source.main()));
      files.put(input + "/startup.pb", bytes(source.startup()));
      files.put(role + "/main.pb", bytes(trainer.role().main()));
      files.put(role + "/startup.pb", bytes(trainer.role().startup()));
      files.put(role + "/eval.pb", bytes(trainer.evaluation()));
      files.put(
          role + "/trainer.pbtxt",
          ByteString.copyFromUtf8(
              TrainerDescriptions.forJob(plan.spec(), trainer.facts(), diagnostics).text()));
      for (SparseTable table : trainer.plan().sparse().values()) {
        if (table.isRemote() && table.seeded()) {
          files.computeIfAbsent(
              JobPaths.seed(table), path -> bytes(initializer(source.startup(), table.name())));
        }
      }
    }
    Map<String, String> communicator =
        CommunicatorFlags.resolve(plan.spec(), System.getenv(), diagnostics);
    files.put(
        Manifest.FILE,
        ByteString.copyFromUtf8(
            Json.write(Manifest.of(plan, trainers, coordination, communicator, files.keySet()))));
    return new TablesJob(
        trainers.stream().map(Trainer::role).collect(toImmutableList()),
        ImmutableMap.copyOf(files));
  }

  /** The user's ops that fill one table, as a plain tensor. */
  private static Program initializer(Program startup, String table) {
    Edit edit =
        new Edit(
            new PruneVars(ImmutableSet.of()).apply(PruneDeadOps.slice(startup, List.of(table))),
            "");
    edit.declare(edit.var(table).withType(VarType.dense(edit.tensor(table))));
    return edit.apply();
  }

  private static ByteString bytes(Program program) {
    return UnsafeByteOperations.unsafeWrap(ProgramFiles.toBytes(program));
  }
}
