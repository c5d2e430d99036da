package scull.job.tables;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static com.google.common.collect.ImmutableMap.toImmutableMap;

import com.google.common.base.Ascii;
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
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.job.manifest.HeldEntry;
import scull.job.manifest.ModelEntry;
import scull.job.manifest.RoleEntry;
import scull.job.manifest.Wiring;
import scull.passes.Role;
import scull.passes.sync.Exchange;
import scull.plan.DenseTable;
import scull.plan.Names;
import scull.plan.ProgramPlan;
import scull.plan.SparseTable;
import scull.plan.metric.Metric;
import scull.plan.metric.Metrics;
import scull.plan.metric.Tasks;
import scull.plan.model.Feed;
import scull.plan.model.FeedTables;
import scull.plan.model.Model;
import scull.plan.model.Rate;
import scull.plan.spec.JobSpec;

/** One trainer's entry in job.json. */
public final class RoleManifest {
  private RoleManifest() {}

  static RoleEntry of(Trainer trainer) {
    ProgramPlan plan = trainer.plan();
    Map<String, String> dealt = Exchange.dealt(plan);
    return new RoleEntry(
        model(plan, Feed::limit),
        trainer.role().name(),
        JobPaths.input(plan),
        wiring(trainer, plan.sparse().values().stream().map(SparseTable::id).toList()),
        trainer.exchanges().stream()
            .map(exchange -> exchange(exchange, Optional.ofNullable(dealt.get(exchange.name()))))
            .toList(),
        plan.schedules().entrySet().stream()
            .collect(
                toImmutableMap(
                    Map.Entry::getKey,
                    rate ->
                        ScheduleManifest.of(
                            rate.getValue(),
                            Rate.initialValue(plan.model(), rate.getKey()).orElseThrow()))),
        trainer.passes());
  }

  private static RoleEntry.Exchange exchange(Exchange exchange, Optional<String> keys) {
    String combine = Ascii.toLowerCase(exchange.combination().name());
    return new RoleEntry.Exchange(
        exchange.name(), keys.isPresent() ? RoleEntry.Exchange.DEAL : combine, keys);
  }

  /** For a program that is only a part of the model: a stage, or a test program. */
  public static Wiring ofPart(ProgramPlan plan, Role part) {
    Trainer trainer = Trainer.bare(plan, part);
    return wiring(
        trainer, trainer.ops(RemoteOps.PULL).stream().map(RemoteOps::tableId).distinct().toList());
  }

  /** On either runtime. */
  public static ModelEntry model(ProgramPlan plan, Function<Feed, OptionalLong> limit) {
    Model model = plan.model();
    Map<String, FeedTables> tables = FeedTables.of(model, plan.spec());
    ImmutableList<Metric> metrics = Metrics.of(model, plan.spec());
    return new ModelEntry(
        model.source().name(),
        model.loss(),
        plan.batchUse().sums(),
        model.feedsAreOrdered(),
        model.feeds().stream()
            .map(feed -> feed(feed, limit.apply(feed), tables, plan.spec()))
            .toList(),
        plan.spec().csv(),
        metrics,
        fetches(model, metrics));
  }

  /** Stated metrics show the predictions of a model whose ops do not. */
  private static ImmutableList<String> fetches(Model model, List<Metric> metrics) {
    Stream<String> names =
        model.source().fetches().isEmpty() && Tasks.predictions(model).isEmpty()
            ? metrics.stream().filter(it -> it.kind().compares()).map(Metric::prediction).distinct()
            : model.source().fetches().stream();
    return names.filter(name -> !model.loss().equals(Optional.of(name))).collect(toImmutableList());
  }

  private static ModelEntry.Feed feed(
      Feed feed, OptionalLong limit, Map<String, FeedTables> tables, JobSpec spec) {
    TensorType type = feed.type();
    return new ModelEntry.Feed(
        feed.name(),
        type.dataType().label(),
        type.shape(),
        type.lodLevel(),
        limit.stream().boxed().findFirst(),
        feed.rows().stream().boxed().findFirst(),
        tables.getOrDefault(feed.name(), FeedTables.NONE),
        Optional.ofNullable(spec.columns().get(feed.name())));
  }

  private static Wiring wiring(Trainer trainer, List<Integer> sparseTables) {
    ProgramPlan plan = trainer.plan();
    List<Wiring.Receipt> receipts =
        plan.dense().stream()
            .map(
                table ->
                    new Wiring.Receipt(
                        table.id(),
                        plan.receivers(table),
                        table.trainedBy().contains(plan.index())))
            .toList();
    return new Wiring(sends(trainer), receipts, sparseTables, held(trainer), bindings(trainer));
  }

  /** What goes to each table. */
  private static List<Wiring.Send> sends(Trainer trainer) {
    ProgramPlan plan = trainer.plan();
    Map<Integer, List<String>> sent = trainer.sent();
    ListMultimap<Integer, Op> pushes =
        Multimaps.index(trainer.ops(RemoteOps.PUSH), RemoteOps::tableId);
    List<Wiring.Send> contexts = new ArrayList<>();
    for (SparseTable table : plan.sparse().values()) {
      List<String> tensors =
          pushes.get(table.id()).stream()
              .flatMap(push -> RemoteOps.gradients(push).stream())
              .toList();
      if (!tensors.isEmpty()) {
        contexts.add(new Wiring.Send(Slots.gradientOf(table.name()), table.id(), true, tensors));
      }
    }
    for (DenseTable table : plan.trainedDense()) {
      List<String> tensors = sent.getOrDefault(table.id(), List.of());
      if (!tensors.isEmpty()) {
        contexts.add(new Wiring.Send(table.context(), table.id(), false, tensors));
      }
    }
    return contexts;
  }

  /** The user's variables that last from step to step on a trainer. */
  private static List<HeldEntry> held(Trainer trainer) {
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
            new HeldEntry(
                var.name(),
                var.tensor().orElseThrow().dataType().label(),
                var.tensor().orElseThrow().shape(),
                plan.model().parameters().containsKey(var.name()),
                !startup.writers(var.name()).isEmpty(),
                !flow.writers(var.name()).isEmpty(),
                plan.model().embeddings().containsKey(var.name())));
  }

  /** The variables that the launcher sets or reads. It touches no others, weights aside. */
  private static Wiring.Bindings bindings(Trainer trainer) {
    Names names = trainer.plan().names();
    Dataflow flow = Dataflow.of(trainer.role().main());
    Function<String, Optional<String>> ifUsed = name -> flow.var(name).map(Var::name);
    List<Wiring.Marker> markers = new ArrayList<>();
    for (int push = 0; flow.var(names.markerIds(push)).isPresent(); push++) {
      String ids = names.markerIds(push);
      String rows = names.markerRows(push);
      flow.readers(ids).stream()
          .limit(1)
          .forEach(op -> markers.add(new Wiring.Marker(RemoteOps.tableId(flow.op(op)), ids, rows)));
    }
    return new Wiring.Bindings(
        names.steps(),
        names.lossTotal(),
        ifUsed.apply(names.otherSteps()),
        ifUsed.apply(names.batchShare()),
        ifUsed.apply(names.evenShare()),
        ifUsed.apply(names.pusher()),
        ifUsed.apply(names.pushers()),
        markers);
  }
}
