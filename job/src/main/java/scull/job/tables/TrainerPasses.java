package scull.job.tables;

import static com.google.common.collect.ImmutableSet.toImmutableSet;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Maps;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;
import scull.heter.cut.Cut;
import scull.heter.place.Place;
import scull.heter.transfer.Transfer;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.UsageException;
import scull.ir.diagnostic.Wording;
import scull.passes.Pass;
import scull.passes.Pipeline;
import scull.passes.Role;
import scull.passes.dense.AccumulateSummaries;
import scull.passes.dense.GuardSparseAdam;
import scull.passes.dense.KeepDenseWeights;
import scull.passes.dense.SendWeightChanges;
import scull.passes.eval.KeepPrediction;
import scull.passes.ids.FeedKeys;
import scull.passes.ids.PoolRows;
import scull.passes.lookup.FakeInitTables;
import scull.passes.lookup.FlattenIds;
import scull.passes.lookup.FuseLookups;
import scull.passes.lookup.GuardIds;
import scull.passes.prune.PruneDeadOps;
import scull.passes.prune.PruneVars;
import scull.passes.push.PushGradients;
import scull.passes.rows.KeepHotRows;
import scull.passes.rows.ReadRows;
import scull.passes.rows.TrainRows;
import scull.passes.serve.LocalizeLookups;
import scull.passes.serve.PruneBlocks;
import scull.passes.speed.BatchOps;
import scull.passes.speed.FuseFc;
import scull.passes.speed.MergeAdam;
import scull.passes.speed.ReuseResults;
import scull.passes.speed.ScatterGradients;
import scull.passes.speed.Scope;
import scull.passes.speed.ShareReshapes;
import scull.passes.step.CountSteps;
import scull.passes.step.FollowGlobalStep;
import scull.passes.sync.CombineTotals;
import scull.passes.sync.SplitSyncStep;
import scull.plan.ProgramPlan;
import scull.plan.metric.Metric;
import scull.plan.metric.Metrics;
import scull.plan.model.Model;
import scull.plan.spec.JobSpec;
import scull.plan.spec.WorkerSpec;

/**
 * The passes that make a trainer on the tables runtime: by name, and in the order that each mode
 * needs.
 */
public final class TrainerPasses {
  static final DiagnosticType UNKNOWN_PASS =
      DiagnosticType.error("unknown-pass", "there is no pass \"%s\"", "%2$s The passes are %3$s");

  private static final ImmutableMap<String, Function<ProgramPlan, Pass>> BY_NAME =
      ImmutableMap.<String, Function<ProgramPlan, Pass>>builder()
          .put(Pass.nameOf(PruneDeadOps.class), plan -> new PruneDeadOps(plan.model().kept()))
          .put(Pass.nameOf(PruneVars.class), plan -> new PruneVars(plan.model().kept()))
          .put(Pass.nameOf(FollowGlobalStep.class), FollowGlobalStep::new)
          .put(Pass.nameOf(PushGradients.class), PushGradients::new)
          .put(Pass.nameOf(FlattenIds.class), FlattenIds::new)
          .put(Pass.nameOf(FuseLookups.class), FuseLookups::new)
          .put(Pass.nameOf(GuardIds.class), GuardIds::new)
          .put(Pass.nameOf(GuardSparseAdam.class), GuardSparseAdam::new)
          .put(Pass.nameOf(PoolRows.class), TrainerPasses::poolRows)
          .put(Pass.nameOf(KeepHotRows.class), KeepHotRows::new)
          .put(Pass.nameOf(FeedKeys.class), FeedKeys::new)
          .put(Pass.nameOf(TrainRows.class), TrainRows::new)
          .put(Pass.nameOf(ReadRows.class), ReadRows::new)
          .put(Pass.nameOf(FakeInitTables.class), FakeInitTables::new)
          .put(Pass.nameOf(AccumulateSummaries.class), AccumulateSummaries::new)
          .put(Pass.nameOf(KeepDenseWeights.class), KeepDenseWeights::new)
          .put(Pass.nameOf(SendWeightChanges.class), SendWeightChanges::new)
          .put(Pass.nameOf(CountSteps.class), CountSteps::new)
          .put(Pass.nameOf(CombineTotals.class), CombineTotals::new)
          .put(Pass.nameOf(SplitSyncStep.class), SplitSyncStep::new)
          .put(Pass.nameOf(ReuseResults.class), plan -> new ReuseResults(scope(plan)))
          .put(Pass.nameOf(BatchOps.class), plan -> new BatchOps(scope(plan)))
          .put(Pass.nameOf(ScatterGradients.class), plan -> new ScatterGradients(scope(plan)))
          .put(Pass.nameOf(FuseFc.class), plan -> new FuseFc(scope(plan)))
          .put(Pass.nameOf(MergeAdam.class), plan -> new MergeAdam())
          .put(Pass.nameOf(ShareReshapes.class), plan -> new ShareReshapes(scope(plan)))
          .put(Pass.nameOf(KeepPrediction.class), plan -> new KeepPrediction(plan.model().kept()))
          .put(Pass.nameOf(LocalizeLookups.class), plan -> new LocalizeLookups())
          .put(Pass.nameOf(PruneBlocks.class), plan -> new PruneBlocks())
          .put(Pass.nameOf(Place.class), Place::new)
          .put(Pass.nameOf(Transfer.class), Transfer::new)
          .put(Pass.nameOf(Cut.class), Cut::new)
          .buildOrThrow();

  /** These work on a program that no plan suits, such as one whose tables fit no trainer. */
  private static final ImmutableMap<String, Pass> WITHOUT_PLAN =
      Maps.uniqueIndex(List.of(new LocalizeLookups(), new PruneBlocks()), Pass::name);

  private TrainerPasses() {}

  public static ImmutableSet<String> names() {
    return BY_NAME.keySet();
  }

  public static void requireKnown(List<String> passes) {
    passes.stream()
        .filter(name -> !BY_NAME.containsKey(name))
        .findFirst()
        .ifPresent(
            name -> {
              throw new UsageException(
                  UNKNOWN_PASS.with(
                      name, Wording.suggestion(name, names()), String.join(", ", names())));
            });
  }

  public static List<Pass> named(List<String> passes, ProgramPlan plan) {
    requireKnown(passes);
    return passes.stream().map(name -> requireNonNull(BY_NAME.get(name)).apply(plan)).toList();
  }

  /** Empty if one of them needs a plan. */
  public static Optional<List<Pass>> withoutPlan(List<String> passes) {
    return WITHOUT_PLAN.keySet().containsAll(passes)
        ? Optional.of(passes.stream().map(name -> requireNonNull(WITHOUT_PLAN.get(name))).toList())
        : Optional.empty();
  }

  /** Runs passes on the user's programs. */
  public static Role run(
      ProgramPlan plan, List<Pass> passes, Diagnostics diagnostics, Pipeline.Observer observer) {
    return runAll(plan, passes, diagnostics, observer).get(0);
  }

  /** Like {@link #run}, for passes that may split the program. */
  public static ImmutableList<Role> runAll(
      ProgramPlan plan, List<Pass> passes, Diagnostics diagnostics, Pipeline.Observer observer) {
    return new Pipeline(ImmutableList.copyOf(passes))
        .run(ImmutableList.of(input(plan)), diagnostics, observer);
  }

  static Role input(ProgramPlan plan) {
    return new Role(JobPaths.role(plan), plan.model().main(), plan.model().startup());
  }

  /** The launcher reads and writes every dense parameter, even one that no op still uses. */
  public static ImmutableSet<String> kept(ProgramPlan plan) {
    return Stream.concat(
            plan.model().kept().stream(),
            plan.dense().stream().flatMap(table -> table.parameters().stream()))
        .collect(toImmutableSet());
  }

  /** What every mode does first, and a pipeline too. */
  public static List<Pass> preparation(ProgramPlan plan) {
    return List.of(
        new FollowGlobalStep(plan),
        new PushGradients(plan),
        new AccumulateSummaries(plan),
        new FakeInitTables(plan),
        // Pruning comes before fusion, so that rows which nothing reads are not pulled.
        new PruneDeadOps(kept(plan)));
  }

  static List<Pass> training(ProgramPlan plan) {
    List<Pass> passes = new ArrayList<>(preparation(plan));
    passes.add(new FuseLookups(plan));
    passes.add(new GuardIds(plan));
    passes.add(new GuardSparseAdam(plan));
    if (plan.splitsBatches()) {
      passes.add(new CombineTotals(plan));
    }
    passes.add(new CountSteps(plan));
    passes.add(poolRows(plan));
    passes.add(new KeepHotRows(plan));
    passes.add(new TrainRows(plan));
    passes.add(new ReadRows(plan));
    passes.add(new FeedKeys(plan));
    passes.add(new KeepDenseWeights(plan));
    passes.addAll(
        switch (plan.mode()) {
          case ASYNC, HALF_ASYNC -> List.<Pass>of(new SendWeightChanges(plan));
          case SYNC -> List.<Pass>of(new SplitSyncStep(plan));
          // The launcher averages the trainers' copies between steps.
          case GEO -> List.<Pass>of();
        });
    passes.add(new PruneVars(kept(plan)));
    return passes;
  }

  private static Pass poolRows(ProgramPlan plan) {
    return new PoolRows(plan, unfused(plan));
  }

  /** What speeds up the model's own ops. It runs last, on a trainer that is otherwise complete. */
  static List<Pass> arithmetic(ProgramPlan plan) {
    Scope scope = scope(plan);
    List<Pass> passes =
        List.of(
            new ReuseResults(scope),
            new BatchOps(scope),
            new ScatterGradients(scope),
            new FuseFc(scope),
            new MergeAdam(),
            new ShareReshapes(scope));
    // The worker would skip other work than was meant, since it goes by the types of the ops.
    if (plan.spec().worker().orElse(null) instanceof WorkerSpec.Looping worker
        && !worker.loop().skipOps().isEmpty()) {
      return passes.stream().<Pass>map(pass -> new Savings.Skipped(pass.name())).toList();
    }
    return passes;
  }

  private static Scope scope(ProgramPlan plan) {
    return new Scope(
        plan.model().main(),
        unfused(plan),
        plan.dense().stream()
            .flatMap(table -> plan.receivers(table).stream())
            .filter(name -> name.startsWith(plan.names().prefix()))
            .collect(toImmutableSet()),
        plan.names().prefix());
  }

  /** What the checker compares with the input, so that no pass may work it into another op. */
  private static ImmutableSet<String> unfused(ProgramPlan plan) {
    return Stream.concat(
            kept(plan).stream(),
            Metrics.of(plan.model(), plan.spec()).stream().flatMap(Metric::ranked))
        .collect(toImmutableSet());
  }

  /** What evaluation computes: the loss, and what the metrics read. */
  public static ImmutableSet<String> evaluated(Model model, JobSpec spec) {
    return Stream.concat(
            model.loss().stream(), Metrics.of(model, spec).stream().flatMap(Metric::variables))
        .collect(toImmutableSet());
  }

  /** The forward pass alone, as far as that. */
  static List<Pass> evaluation(ProgramPlan plan) {
    ImmutableSet<String> results = evaluated(plan.model(), plan.spec());
    return List.of(
        new KeepPrediction(results),
        new FuseLookups(plan, true),
        new GuardIds(plan),
        new ReadRows(plan, true),
        new FakeInitTables(plan),
        new PruneVars(results));
  }
}
