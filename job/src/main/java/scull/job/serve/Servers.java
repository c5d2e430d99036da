package scull.job.serve;

import static com.google.common.collect.ImmutableMap.toImmutableMap;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.protobuf.ByteString;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.op.Lookup;
import scull.job.manifest.JobManifest;
import scull.job.manifest.SparseEntry;
import scull.job.tables.TablesFolder;
import scull.job.tables.Trainer;
import scull.passes.Role;
import scull.plan.Plan;
import scull.plan.Planner;
import scull.plan.SparseTable;
import scull.plan.spec.JobSpec;
import scull.serialization.files.InputFiles;

/**
 * The tables that a test program pulls from.
 *
 * @param description the content of tables.pbtxt
 */
record Servers(JobManifest.Tables manifest, ByteString description) {
  static final String FILE = "tables.pbtxt";

  static Servers of(Path job, JobManifest.Tables manifest) {
    return new Servers(
        manifest, ByteString.copyFrom(InputFiles.readDescription(job.resolve(FILE))));
  }

  /**
   * Plans tables for a program that nothing trains, so no optimizer keeps a table off the servers.
   * The manifest's one role describes the feeds.
   */
  static Servers plannedFor(Prediction prediction, int servers) {
    Program main = prediction.role().main();
    List<Op> ops =
        main.root().ops().stream()
            .map(op -> Lookup.forward(op).map(Lookup::sparseUnlessStated).orElse(op))
            .toList();
    Role role = new Role("", main.withRootOps(ops), Program.empty());
    Diagnostics aboutTraining = new Diagnostics();
    Plan whole =
        Planner.plan(
            List.of(Prediction.sourceOf(role, prediction.feeds())),
            JobSpec.builder().servers(servers).build(),
            aboutTraining);
    // Dense weights go from their files straight to the process that predicts.
    Plan plan =
        new Plan(
            whole.spec(),
            whole.names(),
            whole.programs(),
            whole.sparse(),
            ImmutableList.of(),
            ImmutableList.of());
    Role idle = new Role("", Program.empty(), Program.empty());
    Trainer reader = Trainer.bare(plan.programs().get(0), idle);
    TablesFolder folder = new TablesFolder(plan, List.of(reader), 1);
    return new Servers(folder.manifest(Optional.empty(), aboutTraining), folder.description());
  }

  /** The tables that trainers never hold, by name, with as much of their plan as a pull needs. */
  ImmutableMap<String, SparseTable> remote() {
    return manifest.sparse().stream()
        .filter(table -> table.holding().trainersPullRows())
        .map(Servers::readOnly)
        .collect(toImmutableMap(SparseTable::name, table -> table, (first, second) -> first));
  }

  private static SparseTable readOnly(SparseEntry table) {
    return new SparseTable(
        table.id(),
        table.name(),
        table.rows(),
        table.width(),
        table.bounded(),
        table.holding(),
        table.rule(),
        table.format(),
        table.accessor(),
        false,
        0,
        table.shards(),
        0,
        Optional.empty(),
        Optional.empty());
  }
}
