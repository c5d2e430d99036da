package scull.passes.classic;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.passes.classic.Rpc.Route;
import scull.plan.classic.ClassicPlan;
import scull.plan.classic.Placement;
import scull.plan.classic.Slice;

/** Writes the ops with which one trainer splits, sends, receives and joins. */
record TrainerTraffic(ClassicPlan plan, int rank) {
  /**
   * Sends the gradients, and takes the new weights.
   *
   * @param withRows whether sparse gradients go too
   */
  List<Op> exchange(Edit edit, boolean withRows) {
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
    if (plan.weighsMessages()) {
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
  List<Op> receive(Edit edit, Set<String> parameters, boolean inStep) {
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

  /** Declares the trainer's share of the combined batch. */
  String share(Edit edit) {
    return lasting(edit, plan.names().batchShare(), TensorType.of(DataType.FLOAT32, 1));
  }

  static String lasting(Edit edit, String name, TensorType type) {
    edit.declare(Var.of(name, type).with(Var.Flag.PERSISTABLE, true));
    return name;
  }

  Set<String> trained() {
    return plan.placements().stream()
        .map(Placement::update)
        .filter(update -> !update.ops().isEmpty())
        .flatMap(update -> update.parameters().stream())
        .collect(toImmutableSet());
  }
}
