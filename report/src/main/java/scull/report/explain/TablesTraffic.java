package scull.report.explain;

import static scull.report.explain.Ledger.message;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import java.util.List;
import java.util.Map;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.diagnostic.Wording;
import scull.ir.op.RemoteOps;
import scull.plan.spec.Mode;
import scull.report.explain.Explanation.Message;
import scull.report.explain.ServerShares.Group;
import scull.report.explain.ServerShares.Sparse;
import scull.report.folder.Node;
import scull.report.folder.SavedJob;

/** What travels between table servers and trainers. */
record TablesTraffic(
    SavedJob job,
    Map<Long, Sparse> sparse,
    Map<Long, Node> dense,
    List<Group> servers,
    Ledger ledger) {
  /** Between the servers and one trainer or stage. */
  void record(Node role, Program program, Sizes step) {
    String lane = role.text("folder");
    ListMultimap<Integer, Op> pushes =
        Multimaps.index(
            step.parts().values().stream()
                .flatMap(Program::allOps)
                .filter(op -> op.type().equals(RemoteOps.PUSH))
                .toList(),
            RemoteOps::tableId);
    for (Op op : program.allOps().toList()) {
      boolean isPull = op.type().equals(RemoteOps.PULL);
      if (isPull || op.type().equals(RemoteOps.PUSH)) {
        Sparse table = sparse.get((long) RemoteOps.tableId(op));
        if (table == null) {
          throw job.manifest()
              .get("sparse_tables")
              .damaged("a list with table " + RemoteOps.tableId(op) + ", which " + lane + " uses");
        }
        // Ids that were joined or reshaped no longer show their number, but the input's do.
        boolean coversTable =
            isPull
                ? RemoteOps.ids(op).size() == step.lookups().get(table.name()).size()
                    || op.role().isUpdate()
                : pushes.get(RemoteOps.tableId(op)).size() == 1;
        recordRows(
            lane,
            table,
            table.distinct(coversTable ? step.ids(table.name()) : step.ids(op)),
            isPull);
      }
    }
    int period =
        job.isMode(Mode.GEO)
            ? job.manifest().get("communicator").count("communicator_max_merge_var_num")
            : 1;
    if (job.isMode(Mode.GEO)) {
      ledger.assume(
          "Geo trainers exchange changes every "
              + Wording.count(period, "step")
              + "; a link's bytes are the mean for one step.");
    }
    for (Node context : role.items("send_contexts")) {
      Sparse table = sparse.get(context.number("table"));
      if (table != null && table.isGeo()) {
        recordGeo(lane, table, step.ids(table.name()) * period, period);
      }
    }
    role.items("recv_contexts").forEach(context -> recordDense(lane, context, period));
  }

  private void recordRows(String lane, Sparse table, double ids, boolean isPull) {
    for (Group server : servers) {
      double rows = ids * table.share(server.first(), job.servers());
      if (isPull) {
        // Each key goes with the number of times that it occurs.
        ledger.send(
            lane,
            server.name(),
            message(
                "ids",
                table.name(),
                "a pull asks for the batch's rows",
                rows * (Long.BYTES + Integer.BYTES),
                1));
        ledger.send(
            server.name(),
            lane,
            message(
                "rows",
                table.name(),
                "they answer a pull",
                rows * (double) table.width() * Float.BYTES,
                1));
      } else {
        ledger.send(
            lane,
            server.name(),
            message(
                "row gradients",
                table.name(),
                "the servers update these rows",
                rows * table.pushedRowBytes(),
                1));
      }
    }
  }

  private void recordGeo(String lane, Sparse table, double ids, int period) {
    for (Group server : servers) {
      double row =
          (Long.BYTES + (double) table.width() * Float.BYTES)
              * table.share(server.first(), job.servers());
      ledger.send(
          lane,
          server.name(),
          message(
              "row changes",
              table.name(),
              "this trainer changed these rows",
              table.distinct(ids) * row,
              period));
      ledger.send(
          server.name(),
          lane,
          message(
              "rows",
              table.name(),
              "some trainer changed these rows",
              table.distinct(ids * job.trainers()) * row,
              period));
    }
  }

  private void recordDense(String lane, Node context, int period) {
    Node table = dense.get(context.number("table"));
    if (table == null) {
      throw context.get("table").damaged("the id of a dense table");
    }
    List<String> names = table.texts("parameters");
    double bytes = ServerShares.denseBytes(table.number("size"), job.servers());
    for (Group server : servers) {
      if (context.flag("trained") && !job.isMode(Mode.SYNC)) {
        ledger.send(
            lane,
            server.name(),
            new Message(
                "weight changes",
                names,
                "the trainer updates its copy, and the servers add up the changes",
                bytes / period,
                bytes));
        ledger.send(
            server.name(),
            lane,
            new Message(
                "weights", names, "they hold every trainer's changes", bytes / period, bytes));
      } else {
        ledger.send(
            server.name(),
            lane,
            new Message(
                "first weights", names, "they travel at the start, not at each step", 0, bytes));
      }
    }
  }

  /** Sync trainers write their gradients to their own outboxes, and read all the others whole. */
  void recordExchange(Node role, Sizes step) {
    Node coordination = job.manifest().get("coordination");
    List<String> names = role.items("exchanges").stream().map(each -> each.text("name")).toList();
    if (coordination.items("outboxes").isEmpty() || names.isEmpty()) {
      return;
    }
    long capacity = coordination.get("outbox_size").number(1, Long.MAX_VALUE);
    double rounds =
        Math.max(
            1,
            Math.ceil(
                names.stream().mapToDouble(step::bytes).sum() / Float.BYTES / (double) capacity));
    double bytes = ServerShares.denseBytes(capacity, job.servers());
    for (Group server : servers) {
      ledger.send(
          role.text("folder"),
          server.name(),
          new Message(
              "own gradients",
              names,
              "every trainer applies the sum of all gradients",
              bytes * rounds,
              bytes));
      ledger.send(
          server.name(),
          role.text("folder"),
          new Message(
              "other trainers' gradients",
              names,
              "every trainer applies the sum of all gradients",
              bytes * rounds * (job.trainers() - 1),
              bytes));
    }
  }
}
