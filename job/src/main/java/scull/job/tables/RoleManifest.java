package scull.job.tables;

import static com.google.common.collect.ImmutableMap.toImmutableMap;
import static scull.job.json.Json.object;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Lists;
import com.google.common.collect.Multimaps;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Function;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.passes.Role;
import scull.plan.DenseTable;
import scull.plan.Names;
import scull.plan.ProgramPlan;
import scull.plan.SparseTable;
import scull.plan.model.Feed;
import scull.plan.model.Losses;
import scull.plan.model.Model;
import scull.plan.model.Rate;
import scull.plan.spec.Mode;

/** One trainer's entry in job.json. */
public final class RoleManifest {
  private RoleManifest() {}

  static Map<String, Object> of(Trainer trainer) {
    ProgramPlan plan = trainer.plan();
    Model model = plan.model();
    return object(
        "program",
        model.source().name(),
        "folder",
        trainer.role().name(),
        "input",
        JobPaths.input(plan),
        "loss",
        model.loss(),
        "loss_sums",
        plan.batchUse().sums(),
        "feeds_ordered",
        model.feedsAreOrdered(),
        "feeds",
        model.feeds().stream().map(feed -> feed(feed, feed.limit())).toList(),
        "scored",
        scored(trainer.scored()),
        "send_contexts",
        sendContexts(trainer),
        "recv_contexts",
        recvContexts(plan),
        "sparse_tables",
        plan.sparse().values().stream().map(SparseTable::id).toList(),
        "held",
        held(trainer),
        "bindings",
        bindings(trainer),
        "exchanges",
        trainer.exchanges().stream()
            .map(exchange -> object("name", exchange.name(), "combine", exchange.combination()))
            .toList(),
        "schedules",
        plan.schedules().entrySet().stream()
            .collect(
                toImmutableMap(
                    Map.Entry::getKey,
                    rate ->
                        ScheduleManifest.of(
                            rate.getValue(),
                            Rate.initialValue(model, rate.getKey()).orElseThrow()))));
  }

  /** The fields in which one stage of a pipeline differs from the whole program. */
  public static Map<String, Object> ofStage(ProgramPlan plan, Role stage) {
    Trainer trainer =
        new Trainer(plan, stage, Program.empty(), ImmutableList.of(), ImmutableList.of());
    return object(
        "send_contexts", sendContexts(trainer),
        "recv_contexts", recvContexts(plan),
        "sparse_tables",
            trainer.ops(RemoteOps.PULL).stream().map(RemoteOps::tableId).distinct().toList(),
        "held", held(trainer),
        "bindings", bindings(trainer));
  }

  private static List<Map<String, Object>> recvContexts(ProgramPlan plan) {
    return plan.dense().stream()
        .map(
            table ->
                object(
                    "table",
                    table.id(),
                    "into",
                    plan.receivers(table),
                    "trained",
                    table.trainedBy().contains(plan.index())))
        .toList();
  }

  /** A feed's entry, on either runtime. */
  public static Map<String, Object> feed(Feed feed, OptionalLong limit) {
    TensorType type = feed.type();
    return object(
        "name", feed.name(),
        "dtype", type.dataType().label(),
        "shape", type.shape(),
        "lod_level", type.lodLevel(),
        "limit", limit,
        "rows", feed.rows());
  }

  /** What evaluation scores, on either runtime. */
  public static List<Map<String, Object>> scored(List<Losses.Scored> pairs) {
    return pairs.stream()
        .map(pair -> object("prediction", pair.prediction(), "label", pair.label()))
        .toList();
  }

  /** What goes to each table. In geo mode these are the communicator's contexts. */
  private static List<Map<String, Object>> sendContexts(Trainer trainer) {
    ProgramPlan plan = trainer.plan();
    Map<Integer, List<String>> sent = trainer.sent();
    ListMultimap<Integer, Op> pushes =
        Multimaps.index(trainer.ops(RemoteOps.PUSH), RemoteOps::tableId);
    List<Map<String, Object>> contexts = new ArrayList<>();
    for (SparseTable table : plan.sparse().values()) {
      List<String> tensors =
          sent.getOrDefault(
              table.id(),
              pushes.get(table.id()).stream()
                  .flatMap(push -> RemoteOps.gradients(push).stream())
                  .toList());
      if (!tensors.isEmpty()) {
        contexts.add(
            object(
                "name",
                Slots.gradientOf(table.name()),
                "table",
                table.id(),
                "sparse",
                true,
                "tensors",
                tensors));
      }
    }
    for (DenseTable table : plan.trainedDense()) {
      List<String> tensors =
          plan.mode() == Mode.GEO
              ? table.parameters().stream().map(Slots::gradientOf).toList()
              : sent.getOrDefault(table.id(), List.of());
      if (!tensors.isEmpty()) {
        contexts.add(
            object(
                "name", table.context(), "table", table.id(), "sparse", false, "tensors", tensors));
      }
    }
    return contexts;
  }

  /** The user's variables that last from step to step on a trainer. */
  private static List<Map<String, Object>> held(Trainer trainer) {
    ProgramPlan plan = trainer.plan();
    Dataflow flow = Dataflow.of(trainer.role().main());
    Dataflow startup = Dataflow.of(trainer.role().startup());
    List<Var> held = new ArrayList<>();
    for (Var var : flow.program().root().vars()) {
      String name = var.name();
      if ((flow.carries(var, startup) || plan.model().parameters().containsKey(name))
          && var.tensor().isPresent()
          && plan.remote(name).isEmpty()
          && !name.startsWith(plan.names().prefix())) {
        held.add(var);
      }
    }
    // Each entry is made as it is written, since a large model has hundreds of thousands.
    return Lists.transform(
        held,
        var ->
            object(
                "name", var.name(),
                "dtype", var.tensor().orElseThrow().dataType().label(),
                "shape", var.tensor().orElseThrow().shape(),
                "parameter", plan.model().parameters().containsKey(var.name()),
                "initialized", !startup.writers(var.name()).isEmpty(),
                "changes", !flow.writers(var.name()).isEmpty()));
  }

  /** The variables that the launcher sets or reads. It touches no others, weights aside. */
  private static Map<String, Object> bindings(Trainer trainer) {
    Names names = trainer.plan().names();
    Dataflow flow = Dataflow.of(trainer.role().main());
    Function<String, Optional<String>> ifUsed = name -> flow.var(name).map(Var::name);
    List<Map<String, Object>> markers = new ArrayList<>();
    for (int push = 0; flow.var(names.markerIds(push)).isPresent(); push++) {
      String ids = names.markerIds(push);
      String rows = names.markerRows(push);
      flow.readers(ids).stream()
          .limit(1)
          .forEach(
              op ->
                  markers.add(
                      object("table", RemoteOps.tableId(flow.op(op)), "ids", ids, "rows", rows)));
    }
    return object(
        "steps",
        names.steps(),
        "loss_total",
        names.lossTotal(),
        "other_steps",
        ifUsed.apply(names.otherSteps()),
        "batch_share",
        ifUsed.apply(names.batchShare()),
        "even_share",
        ifUsed.apply(names.evenShare()),
        "markers",
        markers);
  }
}
