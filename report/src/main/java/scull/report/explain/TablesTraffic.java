package scull.report.explain;

import static com.google.common.collect.ImmutableMultiset.toImmutableMultiset;
import static scull.report.explain.Ledger.message;

import com.google.common.collect.Multiset;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.op.RemoteOps;
import scull.job.manifest.CoordinationEntry;
import scull.job.manifest.DenseEntry;
import scull.job.manifest.JobManifest;
import scull.job.manifest.RoleEntry;
import scull.job.manifest.StoredJob;
import scull.job.manifest.Wiring;
import scull.plan.spec.Mode;
import scull.report.explain.Explanation.Message;
import scull.report.explain.ServerShares.Group;
import scull.report.explain.ServerShares.Sparse;

/** What travels between table servers and trainers. */
record TablesTraffic(
    StoredJob job,
    JobManifest.Tables manifest,
    Map<Integer, Sparse> sparse,
    Map<Integer, DenseEntry> dense,
    List<Group> servers,
    Ledger ledger) {
  /** Between the servers and one trainer or stage. */
  void record(String lane, Wiring wiring, Program program, Sizes step) {
    recordRows(lane, program, step);
    int period = 1;
    if (job.isMode(Mode.GEO)) {
      period = manifest.geoSteps();
      ledger.assumeGeo(period);
    }
    for (Wiring.Send context : wiring.sends()) {
      Sparse table = sparse.get(context.table());
      if (table != null && !table.holding().trainersPullRows()) {
        recordGeo(lane, table, step.ids(table.name()) * period, period);
      }
    }
    for (Wiring.Receipt context : wiring.receipts()) {
      recordDense(lane, context, period);
    }
  }

  private void recordRows(String lane, Program program, Sizes step) {
    Multiset<Integer> pushes =
        step.parts().values().stream()
            .flatMap(Program::allOps)
            .filter(op -> op.type().equals(RemoteOps.PUSH))
            .map(RemoteOps::tableId)
            .collect(toImmutableMultiset());
    for (Op op : program.allOps().toList()) {
      if (op.type().equals(RemoteOps.PULL)) {
        Sparse table = addressed(op, lane);
        double ids = table.distinct(step.pulledIds(op, table.name()));
        // Each key goes with the number of times that it occurs.
        double keys = ids * (Long.BYTES + Integer.BYTES);
        double rows = ids * (double) table.width() * Float.BYTES;
        send(lane, server -> Ledger.pulledIds(table.name(), keys * share(table, server)));
        receive(lane, server -> Ledger.pulledRows(table.name(), rows * share(table, server)));
      } else if (op.type().equals(RemoteOps.PUSH)) {
        Sparse table = addressed(op, lane);
        boolean servesAll = pushes.count(RemoteOps.tableId(op)) == 1;
        double ids = table.distinct(servesAll ? step.ids(table.name()) : step.ids(op));
        double bytes = ids * table.pushedRowBytes();
        String why = "the servers update these rows";
        send(
            lane,
            server -> message("row gradients", table.name(), why, bytes * share(table, server)));
      }
    }
  }

  private void recordGeo(String lane, Sparse table, double ids, int period) {
    double row = Long.BYTES + (double) table.width() * Float.BYTES;
    double own = table.distinct(ids) * row;
    double all = table.distinct(ids * job.trainers()) * row;
    String name = table.name();
    String why = " trainer changed these rows";
    send(lane, to -> message("row changes", name, "this" + why, own * share(table, to), period));
    receive(lane, from -> message("rows", name, "some" + why, all * share(table, from), period));
  }

  private void recordDense(String lane, Wiring.Receipt context, int period) {
    DenseEntry table = dense.get(context.table());
    if (table == null) {
      throw job.damaged("it lacks dense table " + context.table() + ", which " + lane + " uses");
    }
    List<String> names = table.parameters();
    double bytes = ServerShares.denseBytes(table.size(), job.servers());
    if (context.trained() && !job.isMode(Mode.SYNC)) {
      String whyOut = "the trainer updates its copy, and the servers add up the changes";
      String whyBack = "they hold every trainer's changes";
      send(lane, server -> new Message("weight changes", names, whyOut, bytes / period, bytes));
      receive(lane, server -> new Message("weights", names, whyBack, bytes / period, bytes));
    } else {
      String why = "they travel at the start, not at each step";
      receive(lane, server -> new Message("first weights", names, why, 0, bytes));
    }
  }

  /** Sync trainers write their gradients to their own outboxes, and read all the others whole. */
  void recordExchange(RoleEntry role, Sizes step) {
    CoordinationEntry coordination = manifest.coordination();
    List<String> names = role.exchanges().stream().map(RoleEntry.Exchange::name).toList();
    if (coordination.outboxes().isEmpty() || names.isEmpty()) {
      return;
    }
    long capacity = Math.max(1, coordination.outboxSize());
    double floats = names.stream().mapToDouble(step::bytes).sum() / Float.BYTES;
    double rounds = Math.max(1, Math.ceil(floats / (double) capacity));
    double bytes = ServerShares.denseBytes(capacity, job.servers());
    double others = bytes * rounds * (job.trainers() - 1);
    String lane = role.folder();
    String why = "every trainer applies the sum of all gradients";
    send(lane, server -> new Message("own gradients", names, why, bytes * rounds, bytes));
    receive(lane, server -> new Message("other trainers' gradients", names, why, others, bytes));
  }

  private Sparse addressed(Op op, String lane) {
    Sparse table = sparse.get(RemoteOps.tableId(op));
    if (table == null) {
      throw job.damaged(
          "it lacks sparse table " + RemoteOps.tableId(op) + ", which " + lane + " uses");
    }
    return table;
  }

  private double share(Sparse table, Group server) {
    return table.share(server.first(), job.servers());
  }

  private void send(String lane, Function<Group, Message> message) {
    servers.forEach(server -> ledger.send(lane, server.name(), message.apply(server)));
  }

  private void receive(String lane, Function<Group, Message> message) {
    servers.forEach(server -> ledger.send(server.name(), lane, message.apply(server)));
  }
}
