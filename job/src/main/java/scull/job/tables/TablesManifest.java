package scull.job.tables;

import com.google.common.collect.LinkedHashMultimap;
import com.google.common.collect.SetMultimap;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import scull.ir.op.Lookup;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.job.manifest.CoordinationEntry;
import scull.job.manifest.DenseEntry;
import scull.job.manifest.JobManifest;
import scull.job.manifest.PipelineEntry;
import scull.job.manifest.SparseEntry;
import scull.job.worker.TrainerDescriptions;
import scull.plan.DenseTable;
import scull.plan.Plan;
import scull.plan.SparseTable;

/** Describes a job on the tables runtime, for its job.json. */
final class TablesManifest {
  private TablesManifest() {}

  static JobManifest.Tables of(
      Plan plan,
      JobManifest.Common common,
      List<Trainer> trainers,
      CoordinationEntry coordination,
      Optional<PipelineEntry> pipeline) {
    SetMultimap<Integer, Long> paddings = LinkedHashMultimap.create();
    trainers.forEach(
        trainer ->
            trainer.ops(RemoteOps.PULL).stream()
                .flatMap(pull -> new Pull(pull).ofLookups().stream())
                .forEach(
                    pull -> paddings.put(RemoteOps.tableId(pull), new Lookup(pull).padding())));
    return new JobManifest.Tables(
        common,
        plan.spec().threads(),
        TrainerDescriptions.runs(plan.spec()),
        plan.sparse().stream().map(table -> sparse(table, paddings.get(table.id()))).toList(),
        plan.dense().stream().map(TablesManifest::dense).toList(),
        coordination,
        trainers.stream().map(RoleManifest::of).toList(),
        pipeline);
  }

  private static SparseEntry sparse(SparseTable table, Set<Long> paddings) {
    return new SparseEntry(
        table.id(),
        table.name(),
        table.rows(),
        table.width(),
        table.bounded(),
        paddings.stream()
            .filter(padding -> paddings.size() == 1 && padding != Lookup.NO_PADDING)
            .findFirst(),
        table.shards(),
        table.accessor(),
        table.holding(),
        table.rule(),
        table.format(),
        Optional.of(JobPaths.seed(table))
            .filter(path -> table.holding().trainersPullRows() && table.seeded()),
        table.eviction().isPresent());
  }

  private static DenseEntry dense(DenseTable table) {
    return new DenseEntry(
        table.id(),
        table.summary() ? DenseEntry.Rule.SUMMARY : DenseEntry.Rule.SUM,
        table.size(),
        table.parameters());
  }
}
