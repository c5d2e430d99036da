package scull.passes.classic;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Maps;
import java.util.List;
import java.util.Set;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.RemoteOps;
import scull.passes.Role;
import scull.passes.eval.KeepPrediction;
import scull.passes.lookup.GuardIds;
import scull.passes.prune.PruneDeadOps;
import scull.passes.serve.PruneBlocks;
import scull.plan.classic.ClassicPlan;
import scull.plan.classic.Stored;
import scull.plan.model.Feed;

/**
 * Writes one trainer's programs. A sync step ends like this, and others lack the barriers:
 *
 * <pre>
 * Out: [w@GRAD.block0.trainer_0, w@GRAD.block1.trainer_0] = split_byref(X: w@GRAD)
 * send(...)
 * send_barrier()
 * Out: [w.block0, w.block1] = recv()
 * fetch_barrier()
 * w = concat(X: [w.block0, w.block1])
 * </pre>
 */
public record TrainerPrograms(ClassicPlan plan, int rank) {
  public Role role() {
    Program main;
    if (plan.isGeo()) {
      main = guarded(LocalTraining.main(plan, plan.spec().trainers()));
    } else {
      Edit edit = new Edit(pulling(plan.main().withRootOps(plan.division().trainer())), prefix());
      edit.append(traffic().exchange(edit, true));
      main = edit.apply();
    }
    return new Role("trainer-" + rank, PruneBlocks.tidy(main), startup());
  }

  /** A sync step of a trainer that is out of data. It sends zeros, and no rows. */
  public Program idle() {
    Edit edit = withoutOps();
    Emitter emit = edit.emitter(OpRole.BACKWARD);
    plan.placements().stream()
        .flatMap(placement -> placement.update().gradients().stream())
        .filter(gradient -> !plan.var(gradient).isSparse())
        .forEach(gradient -> emit.fill(gradient, 0));
    edit.append(emit.take());
    edit.append(traffic().exchange(edit, false));
    return PruneBlocks.tidy(edit.apply());
  }

  /** What a geo trainer runs every few steps: it sends its share of what it has changed. */
  public Program geoExchange() {
    Edit edit = withoutOps();
    Emitter emit = edit.emitter(OpRole.OPTIMIZE);
    for (String name : traffic().trained()) {
      emit.applyInto(
          plan.names().change(name), Emitter.Binary.SUBTRACT, name, lastReceived(edit, name));
    }
    edit.append(emit.take());
    edit.append(traffic().exchange(edit, true));
    edit.append(noteReceived(edit));
    return PruneBlocks.tidy(edit.apply());
  }

  /** Takes the servers' weights, outside any step. */
  public Program refresh() {
    Edit edit = withoutOps();
    edit.append(traffic().receive(edit, traffic().trained(), false));
    return PruneBlocks.tidy(edit.apply());
  }

  /** The forward pass alone, as far as these results. */
  public Program evaluation(ImmutableSet<String> results) {
    Program step = plan.main().withRootOps(plan.division().trainer());
    return PruneBlocks.tidy(
        pulling(new KeepPrediction(results).apply(new Role("", step, plan.startup())).main()));
  }

  private Program startup() {
    List<String> own = plan.stored().stream().filter(Stored::onTrainers).map(Stored::name).toList();
    Edit edit = new Edit(PruneDeadOps.slice(plan.startup(), own), prefix());
    Set<String> parameters = plan.program().model().parameters().keySet();
    parameters.forEach(name -> edit.declare(plan.var(name)));
    for (String table : plan.remote().keySet()) {
      edit.append(List.of(RemoteOps.fakeInit(table, edit.tensor(table).shape())));
    }
    if (plan.weighsMessages()) {
      Emitter emit = edit.emitter(OpRole.FORWARD);
      emit.fill(traffic().share(edit), 1.0 / plan.spec().trainers());
      edit.append(emit.take());
    }
    edit.append(traffic().receive(edit, parameters, plan.isSync()));
    if (plan.isGeo()) {
      Schedules.start(plan, edit);
      edit.append(noteReceived(edit));
    }
    return PruneBlocks.tidy(edit.apply());
  }

  private List<Op> noteReceived(Edit edit) {
    Emitter emit = edit.emitter(OpRole.DISTRIBUTED);
    traffic().trained().forEach(name -> emit.copyInto(lastReceived(edit, name), name));
    return emit.take();
  }

  private String lastReceived(Edit edit, String parameter) {
    return TrainerTraffic.lasting(edit, plan.names().received(parameter), edit.tensor(parameter));
  }

  private Program pulling(Program program) {
    return guarded(new PullRows(plan, rank).apply(new Role("", program, plan.startup())).main());
  }

  private Program guarded(Program program) {
    ImmutableMap<String, Long> rows =
        Maps.toMap(
            plan.remote().keySet(), table -> plan.var(table).tensor().orElseThrow().shape().get(0));
    return new GuardIds(plan.program().model(), prefix(), rows, Feed::classicLimit)
        .apply(new Role("", program, plan.startup()))
        .main();
  }

  private Edit withoutOps() {
    return new Edit(plan.main().withRootOps(List.of()), prefix());
  }

  private TrainerTraffic traffic() {
    return new TrainerTraffic(plan, rank);
  }

  private String prefix() {
    return plan.names().prefix();
  }
}
