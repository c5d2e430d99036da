package scull.heter.cut;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import scull.heter.step.LinkOps;
import scull.heter.step.Placement;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.edit.Edit;
import scull.ir.op.Lookup;
import scull.ir.op.Pull;
import scull.passes.Pass;
import scull.passes.Role;
import scull.passes.dense.GuardSparseAdam;
import scull.passes.dense.SendWeightChanges;
import scull.passes.lookup.FakeInitTables;
import scull.passes.lookup.FuseLookups;
import scull.passes.lookup.GuardIds;
import scull.passes.prune.PruneDeadOps;
import scull.passes.rows.ReadRows;
import scull.passes.rows.TrainRows;
import scull.passes.serve.PruneBlocks;
import scull.passes.step.CountSteps;
import scull.plan.ProgramPlan;
import scull.plan.spec.Device;

/**
 * Makes each stage a program that Paddle's pipeline runs: with its own pulls, dense tables and
 * startup, and with each half in its block.
 *
 * <pre>
 * a = pipeline_receive()              block 0:  a = heter_listen_and_serv()
 * b = tanh(X: a)                =>    block 1:  b = tanh(X: a)
 * send_and_recv(X: [b])                         send_and_recv(X: [b])
 * b@GRAD = pipeline_receive()         block 2:  a@GRAD = tanh_grad(...)
 * </pre>
 *
 * A microbatch takes its own copy of the weights that the stage trains. So its gradient is that of
 * the weights that its forward half used, whatever other microbatches do in between.
 */
public record Cut(ProgramPlan plan) implements Pass {
  static final DiagnosticType NO_STAGES =
      DiagnosticType.warning(
          "not-transferred",
          "the program has no stages, so there is nothing to cut",
          "run the passes place and transfer first");

  @Override
  public ImmutableList<Role> apply(ImmutableList<Role> roles, Diagnostics diagnostics) {
    if (roles.size() < 2
        || !IntStream.range(0, roles.size())
            .allMatch(
                stage ->
                    roles
                        .get(stage)
                        .main()
                        .allOps()
                        .anyMatch(op -> LinkOps.turnsBack(op, stage)))) {
      diagnostics.report(NO_STAGES.with());
      return roles;
    }
    List<Integer> replicas = Replicas.of(plan.spec(), roles.size(), diagnostics);
    StageTables tables = new StageTables(plan, roles);
    return IntStream.range(0, roles.size())
        .mapToObj(
            stage -> {
              Role role = equip(roles.get(stage), tables.ofStage(stage));
              return role.withMain(
                  new StageBlocks(stage, replicas, plan.names().prefix()).layOut(role.main()));
            })
        .collect(toImmutableList());
  }

  private static Role equip(Role stage, ProgramPlan own) {
    Role role = withOwnStartup(new FakeInitTables(own).apply(stage), own);
    role = new FuseLookups(own).apply(role);
    role = new GuardSparseAdam(own).apply(new GuardIds(own).apply(role));
    role = withPlacedPulls(new ReadRows(own).apply(new TrainRows(own).apply(role)), stage.main());
    role = new SendWeightChanges(own).apply(new CountSteps(own).apply(role));

    // Only what is not persistable is private to a microbatch.
    Edit main = new Edit(role.main(), own.names().prefix());
    own.trainedDense().stream()
        .filter(table -> !table.summary())
        .flatMap(table -> table.parameters().stream())
        .forEach(name -> main.declare(main.var(name).with(Var.Flag.PERSISTABLE, false)));
    return role.withMain(main.apply());
  }

  /** A table is pulled whole, so the stage holds even those of its weights that no op here uses. */
  private static Role withOwnStartup(Role role, ProgramPlan own) {
    Edit edit = new Edit(role.main(), own.names().prefix());
    own.dense().stream()
        .flatMap(table -> table.parameters().stream())
        .filter(name -> !edit.declares(name))
        .forEach(name -> edit.declare(own.model().flow().var(name).orElseThrow()));
    Program main = edit.apply();
    Program startup =
        PruneDeadOps.slice(role.startup(), main.root().vars().stream().map(Var::name).toList());
    return new Role(role.name(), main, PruneBlocks.tidy(startup));
  }

  /** A pull is where its table's first lookup was, and for the same reason. */
  private static Role withPlacedPulls(Role role, Program before) {
    Map<String, Op> lookups = new HashMap<>();
    before
        .root()
        .ops()
        .forEach(
            op -> Lookup.forward(op).ifPresent(lookup -> lookups.putIfAbsent(lookup.table(), op)));
    List<Op> ops = new ArrayList<>(role.main().root().ops());
    ops.replaceAll(
        op ->
            Pull.of(op)
                .flatMap(Pull::ofLookups)
                .map(pull -> lookups.get(new Pull(pull).table()))
                .flatMap(Placement::of)
                .map(placement -> placement.mark(op, Device.parse(op.device()).orElse(Device.CPU)))
                .orElse(op));
    return role.withMain(role.main().withRootOps(ops));
  }
}
