package scull.job.classic;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.job.manifest.ClassicBindings;
import scull.job.manifest.HeldEntry;
import scull.job.manifest.JobManifest;
import scull.job.manifest.StoredEntry;
import scull.job.manifest.UpdateEntry;
import scull.job.tables.RoleManifest;
import scull.passes.classic.CheckpointPrograms;
import scull.passes.classic.Fence;
import scull.passes.classic.Rpc;
import scull.passes.classic.Schedules;
import scull.plan.classic.ClassicPlan;
import scull.plan.classic.Placement;
import scull.plan.classic.Slice;
import scull.plan.classic.Stored;
import scull.plan.classic.Update;
import scull.plan.model.Feed;
import scull.plan.spec.JobSpec;

/** Describes a classic job, for its job.json. */
final class ClassicManifest {
  private ClassicManifest() {}

  static JobManifest.Classic of(ClassicPlan plan, Set<String> files) {
    JobSpec spec = plan.spec();
    return new JobManifest.Classic(
        JobManifest.Common.of(plan.plan(), plan.communicator(), files),
        spec.kSteps(),
        spec.classic(),
        RoleManifest.model(plan.program(), Feed::classicLimit),
        folders("trainer", spec.trainers()),
        folders("server", spec.servers()),
        List.copyOf(plan.remote().keySet()),
        plan.placements().stream().map(placement -> update(plan, placement)).toList(),
        IntStream.range(0, plan.stored().size()).mapToObj(index -> stored(plan, index)).toList(),
        List.copyOf(plan.program().schedules().keySet()),
        bindings(plan));
  }

  private static List<String> folders(String kind, int count) {
    return IntStream.range(0, count).mapToObj(rank -> kind + "-" + rank).toList();
  }

  private static UpdateEntry update(ClassicPlan plan, Placement placement) {
    Update update = placement.update();
    return new UpdateEntry(
        update.parameters(),
        update.gradients(),
        update.ops().stream().map(Op::type).toList(),
        placement.whyWhole(),
        placement.slices().stream().map(slice -> slice(plan, update, slice)).toList());
  }

  private static UpdateEntry.Slice slice(ClassicPlan plan, Update update, Slice slice) {
    List<String> sent =
        update.gradients().stream()
            .flatMap(
                gradient ->
                    IntStream.range(0, plan.spec().trainers())
                        .mapToObj(rank -> plan.sentName(gradient, slice, rank)))
            .distinct()
            .toList();
    return new UpdateEntry.Slice(
        slice.server(),
        slice.suffix(),
        Optional.of(List.of(slice.firstRow(), slice.firstRow() + slice.rows()))
            .filter(unused -> !slice.isWhole()),
        sent);
  }

  private static StoredEntry stored(ClassicPlan plan, int index) {
    Stored stored = plan.stored().get(index);
    return new StoredEntry(
        new HeldEntry(
            stored.name(),
            stored.type().dataType().label(),
            stored.type().shape(),
            plan.program().model().parameters().containsKey(stored.name()),
            !Dataflow.of(plan.startup()).writers(stored.name()).isEmpty(),
            stored.changes(),
            plan.program().model().embeddings().containsKey(stored.name())),
        stored.onTrainers(),
        stored.isSliced(),
        stored.pieces().stream()
            .map(
                piece ->
                    new StoredEntry.Piece(
                        piece.server(), piece.variable().name(), piece.firstRow(), piece.shape()))
            .toList(),
        CheckpointPrograms.file(index),
        CheckpointPrograms.savedFiles(index, stored));
  }

  private static ClassicBindings bindings(ClassicPlan plan) {
    return new ClassicBindings(
        IntStream.range(0, plan.spec().servers()).mapToObj(Rpc::endpoint).toList(),
        Rpc.ENDPOINT_ATTRIBUTES,
        CheckpointPrograms.FOLDER,
        CheckpointPrograms.PATH_ATTRIBUTES,
        Optional.of(plan.names().batchShare()).filter(unused -> plan.weighsMessages()),
        Schedules.counter(plan).map(Var::name),
        CheckpointPrograms.STEPS_FILE,
        plan.tick(),
        IntStream.range(0, plan.communicates() ? plan.spec().trainers() : 0)
            .mapToObj(
                rank ->
                    new ClassicBindings.Fence(
                        Fence.of(plan, rank).sent().name(), Fence.of(plan, rank).seen().name()))
            .toList());
  }
}
