package scull.passes.classic;

import java.util.List;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.BasicOps;
import scull.ir.op.Fill;
import scull.passes.prune.PruneDeadOps;
import scull.passes.serve.PruneBlocks;
import scull.plan.classic.ClassicPlan;
import scull.plan.classic.Stored;

/**
 * Writes a server's startup program. It runs each initializer at full size and then slices, so that
 * seeded values equal local ones.
 */
record ServerStartup(ClassicPlan plan, int server) {
  Program program() {
    Dataflow initial = Dataflow.of(plan.startup());
    List<Stored> held =
        plan.stored().stream()
            .filter(
                stored ->
                    !stored.piecesOn(server).isEmpty() && !initial.writers(stored.name()).isEmpty())
            .toList();
    List<String> whole =
        held.stream()
            .filter(stored -> constant(initial, stored).isEmpty())
            .map(Stored::name)
            .toList();
    Edit edit = new Edit(PruneDeadOps.slice(plan.startup(), whole), plan.names().prefix());
    plan.startup()
        .root()
        .vars()
        .forEach(var -> edit.declare(var.with(Var.Flag.PERSISTABLE, false)));
    for (Stored stored : held) {
      for (Stored.Piece piece : stored.piecesOn(server)) {
        edit.declare(piece.variable());
        edit.append(filling(initial, stored, piece));
      }
    }
    Emitter emit = edit.emitter(OpRole.FORWARD);
    for (Fence fence : Fence.onServer(plan, server)) {
      edit.declare(fence.seen());
      emit.fill(fence.seen().name(), 0);
    }
    edit.append(emit.take());
    if (!plan.isGeo()) {
      Schedules.start(plan, edit);
    }
    return PruneBlocks.tidy(edit.apply());
  }

  private static List<Op> filling(Dataflow startup, Stored stored, Stored.Piece piece) {
    String name = piece.variable().name();
    if (!stored.isSliced()) {
      return name.equals(stored.name()) ? List.of() : List.of(BasicOps.copy(stored.name(), name));
    }
    long first = piece.firstRow();
    return List.of(
        constant(startup, stored)
            .map(fill -> fill.into(name, piece.shape()))
            .orElseGet(
                () -> BasicOps.rows(stored.name(), first, first + piece.shape().get(0), name)));
  }

  /** A sliced constant needs no full-size copy. */
  private static Optional<Fill> constant(Dataflow startup, Stored stored) {
    return Optional.of(new Fill(startup.op(startup.atExit(stored.name()).writer())))
        .filter(fill -> stored.isSliced() && fill.isPlainConstant());
  }
}
