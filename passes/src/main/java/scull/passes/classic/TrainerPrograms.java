package scull.passes.classic;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableSet;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.RemoteOps;
import scull.passes.Role;
import scull.passes.classic.Rpc.Route;
import scull.passes.eval.KeepPrediction;
import scull.passes.prune.PruneDeadOps;
import scull.plan.classic.ClassicPlan;
import scull.plan.classic.Placement;
import scull.plan.classic.Slice;
import scull.plan.classic.Stored;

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
      main = LocalTraining.main(plan, plan.spec().trainers());
    } else {
      Edit edit = new Edit(pulling(plan.main().withRootOps(plan.division().trainer())), prefix());
      edit.append(exchange(edit, true));
      main = edit.apply();
    }
    return new Role("trainer-" + rank, Blocks.tidy(main), startup());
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
    edit.append(exchange(edit, false));
    return Blocks.tidy(edit.apply());
  }

  /** What a geo trainer runs every few steps: it sends its share of what it has changed. */
  public Program geoExchange() {
    Edit edit = withoutOps();
    Emitter emit = edit.emitter(OpRole.OPTIMIZE);
    for (String name : trained()) {
      String change = emit.apply(Emitter.Binary.SUBTRACT, name, lastReceived(edit, name));
      emit.scaleInto(plan.names().change(name), change, 1.0 / plan.spec().trainers(), 0);
    }
    edit.append(emit.take());
    edit.append(exchange(edit, true));
    edit.append(noteReceived(edit));
    return Blocks.tidy(edit.apply());
  }

  /** Takes the servers' weights, outside any step. */
  public Program refresh() {
    Edit edit = withoutOps();
    edit.append(receive(edit, trained(), false));
    return Blocks.tidy(edit.apply());
  }

  /** The forward pass alone, as far as these results. */
  public Program evaluation(ImmutableSet<String> results) {
    Program step = plan.main().withRootOps(plan.division().trainer());
    return Blocks.tidy(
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
    if (plan.weighsGradients()) {
      Emitter emit = edit.emitter(OpRole.FORWARD);
      emit.fill(share(edit), 1.0 / plan.spec().trainers());
      edit.append(emit.take());
    }
    edit.append(receive(edit, parameters, plan.isSync()));
    if (plan.isGeo()) {
      Schedules.start(plan, edit);
      edit.append(noteReceived(edit));
    }
    return Blocks.tidy(edit.apply());
  }

  private List<Op> exchange(Edit edit, boolean withRows) {
    Emitter emit = edit.emitter(OpRole.DISTRIBUTED);
    List<Route> routes = new ArrayList<>();
    for (Placement placement : plan.placements()) {
      for (String gradient : placement.update().gradients()) {
        if (!plan.communicates() && (withRows || !plan.var(gradient).isSparse())) {
          routes.addAll(split(edit, emit, placement, gradient));
        }
      }
    }
    plan.tick()
        .ifPresent(
            tick -> {
              edit.declare(Var.of(tick, TensorType.of(DataType.FLOAT32, 1)));
              emit.fill(tick, 1);
            });
    List<Op> ops = new ArrayList<>(emit.take());
    int servers = plan.spec().servers();
    plan.tick()
        .ifPresent(
            tick ->
                ops.add(
                    Rpc.send(
                        IntStream.range(0, servers)
                            .mapToObj(server -> new Route(tick, server))
                            .toList(),
                        rank)));
    if (!routes.isEmpty()) {
      ops.add(Rpc.send(routes, rank));
    }
    if (plan.isSync()) {
      ops.add(Rpc.sendBarrier(servers, rank));
    }
    ops.addAll(
        plan.communicates()
            ? new CommunicatorPrograms(plan, rank).sends()
            : receive(edit, trained(), plan.isSync()));
    return ops;
  }

  private List<Route> split(Edit edit, Emitter emit, Placement placement, String gradient) {
    Var whole = plan.var(gradient);
    List<Route> routes = Rpc.routes(placement, slice -> plan.sentName(gradient, slice, rank));
    for (Slice slice : placement.slices()) {
      String name = plan.sentName(gradient, slice, rank);
      if (!name.equals(gradient)) {
        edit.declare(Var.of(name, placement.declaration(whole, slice).type()));
      }
    }
    String source = gradient;
    if (plan.weighsGradients()) {
      source =
          placement.isSliced()
              ? plan.names().prefix() + "weighed." + gradient
              : routes.get(0).name();
      edit.declare(Var.of(source, whole.type()));
      emit.applyInto(
          source,
          Emitter.Binary.MULTIPLY,
          gradient,
          emit.cast(share(edit), edit.tensor(gradient).dataType()));
    }
    if (placement.isSliced()) {

      List<String> sent = Rpc.names(routes);
      boolean spare = plan.carriesSpareRow(placement, gradient);
      List<String> parts =
          spare
              ? sent.stream()
                  .map(name -> SparseUpdates.sparseTemporary(edit, edit.tensor(name)))
                  .toList()
              : sent;
      emit.add(Rpc.split(source, whole.isSparse(), placement.sections(), parts));
      for (int block = 0; spare && block < sent.size(); block++) {
        SparseUpdates.addSpareRow(edit, emit, parts.get(block), sent.get(block));
      }
    } else if (!source.equals(routes.get(0).name())) {
      emit.copyInto(routes.get(0).name(), source);
    }
    return routes;
  }

  /** Receives those of the parameters that a trainer holds. */
  private List<Op> receive(Edit edit, Set<String> parameters, boolean inStep) {
    List<Route> routes = new ArrayList<>();
    Emitter joins = edit.emitter(OpRole.DISTRIBUTED);
    for (Placement placement : plan.placements()) {
      for (String name : placement.update().parameters()) {
        if (parameters.contains(name) && !plan.remote().containsKey(name)) {
          List<Route> parts = Rpc.routes(placement, slice -> placement.name(name, slice));
          routes.addAll(parts);
          if (placement.isSliced()) {
            placement
                .slices()
                .forEach(
                    slice ->
                        edit.declare(
                            placement
                                .declaration(plan.var(name), slice)
                                .with(Var.Flag.PERSISTABLE, false)));
            joins.concatInto(name, Rpc.names(parts));
          }
        }
      }
    }
    List<Op> ops = new ArrayList<>();
    if (!routes.isEmpty()) {
      // A sync server answers a plain recv only between the two barriers of a step.
      ops.add(Rpc.recv(routes, rank).with("with_barrier", Value.of(inStep || !plan.isSync())));
    }
    if (inStep) {
      ops.add(Rpc.fetchBarrier(plan.spec().servers(), rank));
    }
    ops.addAll(joins.take());
    return ops;
  }

  private List<Op> noteReceived(Edit edit) {
    Emitter emit = edit.emitter(OpRole.DISTRIBUTED);
    trained().forEach(name -> emit.copyInto(lastReceived(edit, name), name));
    return emit.take();
  }

  private String lastReceived(Edit edit, String parameter) {
    return lasting(edit, plan.names().received(parameter), edit.tensor(parameter));
  }

  private String share(Edit edit) {
    return lasting(edit, plan.names().batchShare(), TensorType.of(DataType.FLOAT32, 1));
  }

  private static String lasting(Edit edit, String name, TensorType type) {
    edit.declare(Var.of(name, type).with(Var.Flag.PERSISTABLE, true));
    return name;
  }

  private Set<String> trained() {
    return plan.placements().stream()
        .map(Placement::update)
        .filter(update -> !update.ops().isEmpty())
        .flatMap(update -> update.parameters().stream())
        .collect(toImmutableSet());
  }

  private Program pulling(Program program) {
    return new PullRows(plan, rank).apply(new Role("", program, plan.startup())).main();
  }

  private Edit withoutOps() {
    return new Edit(plan.main().withRootOps(List.of()), prefix());
  }

  private String prefix() {
    return plan.names().prefix();
  }
}
