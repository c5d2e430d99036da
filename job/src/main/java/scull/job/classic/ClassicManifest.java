package scull.job.classic;

import static scull.job.json.Json.object;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.job.tables.Manifest;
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
import scull.plan.model.Losses;
import scull.plan.model.Model;
import scull.plan.spec.JobSpec;

/** The content of a classic job's job.json: the plan, and all that the launcher needs to know. */
final class ClassicManifest {
  private ClassicManifest() {}

  static Map<String, Object> of(ClassicPlan plan, Set<String> files) {
    JobSpec spec = plan.spec();
    Model model = plan.program().model();
    return object(
        "format",
        Manifest.FORMAT,
        "format_version",
        Manifest.VERSION,
        "runtime",
        spec.runtime().label(),
        "mode",
        spec.mode().label(),
        "servers",
        spec.servers(),
        "trainers",
        spec.trainers(),
        "max_lead",
        spec.maxLead(),
        "k_steps",
        spec.kSteps(),
        "communicator",
        plan.communicator(),
        "dispatch",
        spec.classic().dispatch(),
        "min_block_size",
        spec.classic().minBlockSize(),
        "program",
        model.source().name(),
        "loss",
        model.loss(),
        "loss_sums",
        plan.program().batchUse().sums(),
        "feeds_ordered",
        model.feedsAreOrdered(),
        "feeds",
        model.feeds().stream().map(ClassicManifest::feed).toList(),
        "scored",
        RoleManifest.scored(Losses.scored(model.flow())),
        "roles",
        Stream.concat(roles("trainer", spec.trainers()), roles("server", spec.servers())).toList(),
        "remote_tables",
        List.copyOf(plan.remote().keySet()),
        "updates",
        plan.placements().stream().map(placement -> update(plan, placement)).toList(),
        "stored",
        IntStream.range(0, plan.stored().size()).mapToObj(index -> stored(plan, index)).toList(),
        "scheduled_rates",
        List.copyOf(plan.program().schedules().keySet()),
        "bindings",
        bindings(plan),
        "verdicts",
        Manifest.verdicts(plan.plan()),
        "per_trainer",
        plan.plan().perTrainer(),
        "files",
        Stream.concat(Stream.of(Manifest.FILE), files.stream()).toList());
  }

  private static Stream<Map<String, Object>> roles(String kind, int count) {
    return IntStream.range(0, count)
        .mapToObj(rank -> object("kind", kind, "rank", rank, "folder", kind + "-" + rank));
  }

  /** Every table has a fixed number of rows here, so they limit the ids. */
  private static Map<String, Object> feed(Feed feed) {
    return RoleManifest.feed(feed, feed.limit().isPresent() ? feed.limit() : feed.rows());
  }

  private static Map<String, Object> update(ClassicPlan plan, Placement placement) {
    Update update = placement.update();
    return object(
        "parameters", update.parameters(),
        "gradients", update.gradients(),
        "ops", update.ops().stream().map(Op::type).toList(),
        "whole_because", placement.whyWhole(),
        "slices", placement.slices().stream().map(slice -> slice(plan, update, slice)).toList());
  }

  private static Map<String, Object> slice(ClassicPlan plan, Update update, Slice slice) {
    List<String> sent =
        update.gradients().stream()
            .flatMap(
                gradient ->
                    IntStream.range(0, plan.spec().trainers())
                        .mapToObj(rank -> plan.sentName(gradient, slice, rank)))
            .distinct()
            .toList();
    return object(
        "server", slice.server(),
        "suffix", slice.suffix(),
        "rows",
            Optional.of(List.of(slice.firstRow(), slice.firstRow() + slice.rows()))
                .filter(unused -> !slice.isWhole()),
        "receives", sent);
  }

  private static Map<String, Object> stored(ClassicPlan plan, int index) {
    Stored stored = plan.stored().get(index);
    return object(
        "name", stored.name(),
        "dtype", stored.type().dataType().label(),
        "shape", stored.type().shape(),
        "parameter", plan.program().model().parameters().containsKey(stored.name()),
        "initialized", !Dataflow.of(plan.startup()).writers(stored.name()).isEmpty(),
        "changes", stored.changes(),
        "on_trainers", stored.onTrainers(),
        "sliced", stored.isSliced(),
        "pieces",
            stored.pieces().stream()
                .map(
                    piece ->
                        object(
                            "server",
                            piece.server(),
                            "name",
                            piece.variable().name(),
                            "first_row",
                            piece.firstRow(),
                            "shape",
                            piece.shape()))
                .toList(),
        "file", CheckpointPrograms.file(index),
        "saved_files", CheckpointPrograms.savedFiles(index, stored));
  }

  /** All that the launcher changes in a program, or sets between steps. */
  private static Map<String, Object> bindings(ClassicPlan plan) {
    return object(
        "endpoints",
        IntStream.range(0, plan.spec().servers()).mapToObj(Rpc::endpoint).toList(),
        "endpoint_attributes",
        Rpc.ENDPOINT_ATTRIBUTES,
        "folder",
        CheckpointPrograms.FOLDER,
        "path_attributes",
        CheckpointPrograms.PATH_ATTRIBUTES,
        "batch_share",
        Optional.of(plan.names().batchShare()).filter(unused -> plan.weighsGradients()),
        "steps",
        Schedules.counter(plan).map(Var::name),
        "steps_file",
        CheckpointPrograms.STEPS_FILE,
        "tick",
        plan.tick(),
        "fences",
        IntStream.range(0, plan.communicates() ? plan.spec().trainers() : 0)
            .mapToObj(
                rank ->
                    object(
                        "sent",
                        Fence.of(plan, rank).sent().name(),
                        "seen",
                        Fence.of(plan, rank).seen().name()))
            .toList());
  }
}
