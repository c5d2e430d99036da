package scull.job.tables;

import static com.google.common.collect.ImmutableMap.toImmutableMap;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ForkJoinTask;
import java.util.function.Function;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.op.HotRows;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.job.manifest.PassEntry;
import scull.job.runtime.CustomPasses;
import scull.job.runtime.QuickPrediction;
import scull.job.worker.WorkerFacts;
import scull.passes.Role;
import scull.passes.sync.Exchange;
import scull.plan.ProgramPlan;
import scull.plan.spec.Mode;

/**
 * One program of a job, rewritten.
 *
 * @param evaluation computes the loss, and what the metrics read, on held-out data
 * @param exchanges in sync mode, what the trainers combine at each step
 */
public record Trainer(
    ProgramPlan plan,
    Role role,
    Program evaluation,
    ImmutableList<Exchange> exchanges,
    ImmutableList<PassEntry> passes) {
  static Trainer of(ProgramPlan plan, CustomPasses custom, Diagnostics diagnostics) {
    ForkJoinTask<Program> evaluation =
        ForkJoinTask.adapt(() -> evaluation(plan, new Diagnostics())).fork();
    Savings savings = new Savings(plan.spec(), diagnostics);
    Role own = savings.run(TrainerPasses.training(plan), TrainerPasses.input(plan));
    boolean segmented = plan.mode() == Mode.SYNC && !custom.passes().isEmpty();
    CustomPasses all = segmented ? custom.then(new JoinSegments()) : custom;
    // Custom passes come first, so that they find the model's ops as they were written.
    Role fast = savings.run(TrainerPasses.arithmetic(plan), all.apply(own, diagnostics));
    return of(plan, fast, evaluation.join(), savings.entries());
  }

  /** A role that is only described, and never evaluated. */
  public static Trainer bare(ProgramPlan plan, Role role) {
    return new Trainer(plan, role, Program.empty(), ImmutableList.of(), ImmutableList.of());
  }

  /** Adds the evaluation to a role that is already rewritten. */
  public static Trainer of(ProgramPlan plan, Role role, Diagnostics diagnostics) {
    return of(plan, role, evaluation(plan, diagnostics), ImmutableList.of());
  }

  private static Program evaluation(ProgramPlan plan, Diagnostics diagnostics) {
    Program plain =
        new Savings(plan.spec(), diagnostics)
            .run(TrainerPasses.evaluation(plan), TrainerPasses.input(plan))
            .main();
    return new QuickPrediction(plan.model().main(), plan.names().prefix(), plan.spec()::runs)
        .of(plain, TrainerPasses.evaluated(plan.model(), plan.spec()));
  }

  private static Trainer of(
      ProgramPlan plan, Role role, Program evaluation, ImmutableList<PassEntry> passes) {
    return new Trainer(
        plan,
        role,
        evaluation,
        plan.mode() == Mode.SYNC ? Exchange.findAll(role.main(), plan.names()) : ImmutableList.of(),
        passes);
  }

  /** The ops of one type, in the order in which they run. */
  List<Op> ops(String type) {
    return role.main()
        .allOps()
        .map(HotRows::asRemote)
        .filter(op -> op.type().equals(type))
        .toList();
  }

  /**
   * What is sent to each dense table at every step, by table id. The check refuses a second send.
   */
  Map<Integer, List<String>> sent() {
    return ops(RemoteOps.SEND).stream()
        .collect(
            toImmutableMap(RemoteOps::tableId, op -> op.input(Slots.X), (first, second) -> first));
  }

  WorkerFacts facts() {
    Map<Integer, List<String>> sent = sent();
    ListMultimap<Integer, Op> pulls = Multimaps.index(ops(RemoteOps.PULL), RemoteOps::tableId);
    ListMultimap<Integer, Op> pushes = Multimaps.index(ops(RemoteOps.PUSH), RemoteOps::tableId);
    return new WorkerFacts(
        role.main(),
        plan.model().loss().orElseThrow(),
        plan.dense().stream()
            .map(
                table ->
                    new WorkerFacts.DenseFacts(
                        table.id(),
                        plan.receivers(table),
                        sent.getOrDefault(table.id(), List.of())))
            .toList(),
        plan.sparse().values().stream()
            .filter(table -> table.holding().trainersPullRows())
            .map(
                table ->
                    new WorkerFacts.SparseFacts(
                        table.id(),
                        table.name(),
                        table.width(),
                        table.countsShows(),
                        names(pulls.get(table.id()), RemoteOps::ids),
                        names(pulls.get(table.id()), Op::outputNames),
                        names(pushes.get(table.id()), RemoteOps::gradients)))
            .toList());
  }

  private static List<String> names(List<Op> ops, Function<Op, List<String>> of) {
    return ops.stream().flatMap(op -> of.apply(op).stream()).toList();
  }
}
