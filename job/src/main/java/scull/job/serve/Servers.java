package scull.job.serve;

import static com.google.common.collect.ImmutableMap.toImmutableMap;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.protobuf.ByteString;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.op.Lookup;
import scull.job.json.Fields;
import scull.job.tables.Manifest;
import scull.job.tables.TablesFolder;
import scull.job.tables.Trainer;
import scull.passes.Role;
import scull.plan.Plan;
import scull.plan.Planner;
import scull.plan.ServerRule;
import scull.plan.SparseTable;
import scull.plan.facts.Holding;
import scull.plan.spec.JobSpec;
import scull.plan.spec.TableSpec;
import scull.serialization.files.InputFiles;

/**
 * The tables that a test program pulls from.
 *
 * @param manifest holds them as job.json does
 * @param description the content of tables.pbtxt
 */
record Servers(Fields manifest, ByteString description) {
  static final String FILE = "tables.pbtxt";

  static Servers of(SavedJob job) {
    return new Servers(
        job.manifest(),
        ByteString.copyFrom(InputFiles.readDescription(job.folder().resolve(FILE))));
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
    Trainer reader =
        new Trainer(
            plan.programs().get(0), idle, Program.empty(), ImmutableList.of(), ImmutableList.of());
    Map<String, ByteString> files =
        new TablesFolder(plan, List.of(reader), 1).finish(Map.of(), aboutTraining);
    return new Servers(
        SavedManifests.parse(Manifest.FILE, requireNonNull(files.get(Manifest.FILE)).toByteArray()),
        requireNonNull(files.get(FILE)));
  }

  /** The tables that trainers never hold, by name, with as much of their plan as a pull needs. */
  ImmutableMap<String, SparseTable> remote() {
    return manifest.objects("sparse_tables").stream()
        .filter(table -> !table.object("rule").text("name").equals("geo"))
        .map(Servers::readOnly)
        .collect(toImmutableMap(SparseTable::name, table -> table, (first, second) -> first));
  }

  private static SparseTable readOnly(Fields table) {
    return new SparseTable(
        (int) table.integer("id"),
        table.text("name"),
        table.integer("rows"),
        table.count("width"),
        table.flag("bounded"),
        Holding.SERVER_RULE,
        Optional.of(new ServerRule.Sgd(0)),
        table.text("accessor").equals("ctr") ? TableSpec.Accessor.CTR : TableSpec.Accessor.SPARSE,
        false,
        0,
        table.count("shards"),
        0,
        Optional.empty(),
        Optional.empty());
  }
}
