package scull.passes.classic;

import java.util.ArrayList;
import java.util.List;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.edit.Edit;
import scull.ir.op.Slots;
import scull.passes.classic.Rpc.Route;
import scull.passes.serve.PruneBlocks;
import scull.plan.classic.ClassicPlan;
import scull.plan.classic.Placement;

/** The programs of a trainer whose communicator splits, sends, receives and joins for it. */
public record CommunicatorPrograms(ClassicPlan plan, int rank) {
  /** Never run: the communicator reads from it where each variable goes. */
  public Program routes() {
    Edit edit = declaring();
    edit.append(sends());
    edit.append(List.of(sendFence()));
    for (Placement placement : plan.placements()) {
      for (String name : placement.update().parameters()) {
        if (!plan.remote().containsKey(name) && !placement.update().ops().isEmpty()) {
          List<Route> parts = Rpc.routes(placement, slice -> placement.name(name, slice));
          edit.append(
              List.of(
                  Rpc.recv(parts, rank)
                      .withOutput(Slots.OUT, name)
                      .with("recv_varnames", Value.texts(Rpc.names(parts)))
                      .with("do_not_run", Value.of(1))));
        }
      }
    }
    return PruneBlocks.tidy(edit.apply());
  }

  /** Queues the {@link Fence}. */
  public Program fence() {
    Edit edit = declaring();
    edit.append(List.of(sendFence()));
    return PruneBlocks.tidy(edit.apply());
  }

  /** Fetches the last fence that has arrived. */
  public Program echo() {
    Edit edit = declaring();
    edit.append(
        List.of(
            Rpc.recv(List.of(new Route(Fence.of(plan, rank).seen().name(), Fence.SERVER)), rank)));
    return PruneBlocks.tidy(edit.apply());
  }

  /** Ops that queue each gradient whole. */
  List<Op> sends() {
    List<Op> ops = new ArrayList<>();
    for (Placement placement : plan.placements()) {
      for (String gradient : placement.update().gradients()) {
        long rows =
            plan.var(gradient).tensor().orElseThrow().shape().stream().findFirst().orElse(1L);
        ops.add(
            queue(
                gradient,
                Rpc.routes(placement, slice -> plan.sentName(gradient, slice, rank)),
                placement.isSliced() ? placement.sections() : List.of(rows)));
      }
    }
    return ops;
  }

  private Op sendFence() {
    String name = Fence.of(plan, rank).sent().name();
    return queue(name, List.of(new Route(name, Fence.SERVER)), List.of(1L));
  }

  private Op queue(String whole, List<Route> parts, List<Long> sections) {
    return Rpc.send(parts, rank)
        .withInput(Slots.X, whole)
        .with("send_varnames", Value.texts(Rpc.names(parts)))
        .with("sections", Value.longs(sections))
        // The communicator reads these without their defaults.
        .with("merge_add", Value.of(false))
        .with("use_send_handler", Value.of(true));
  }

  private Edit declaring() {
    Edit edit =
        new Edit(Program.of(List.of(plan.main().root().withOps(List.of()))), plan.names().prefix());
    edit.declare(Fence.of(plan, rank).sent());
    edit.declare(Fence.of(plan, rank).seen());
    return edit;
  }
}
