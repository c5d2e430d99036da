package scull.report.explain;

import static com.google.common.collect.ImmutableMultiset.toImmutableMultiset;
import static scull.report.explain.Ledger.message;

import com.google.common.collect.Multiset;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.op.HotRows;
import scull.ir.op.RemoteOps;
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
    for (Wiring.Receipt context : wiring.receipts()) {
      recordDense(lane, context);
    }
  }

  private void recordRows(String lane, Program program, Sizes step) {
    Multiset<Integer> pushes =
        step.parts().values().stream()
            .flatMap(Program::allOps)
            .filter(op -> op.type().equals(RemoteOps.PUSH))
            .map(RemoteOps::tableId)
            .collect(toImmutableMultiset());

    for (Op op :
        program
            .allOps()
            .map(HotRows::asRemote)
            .filter(each -> !RemoteOps.makesRows(each))
            .toList()) {
      if (op.type().equals(RemoteOps.PULL)) {
        Sparse table = addressed(op, lane);
        double ids = table.distinct(step.pulledIds(op, table.name()));
        // Each key goes with the number of times that it occurs.
        double keys = ids * (Long.BYTES + Integer.BYTES);
        double rows = ids * (double) table.storedWidth() * Float.BYTES;
        send(lane, server -> Ledger.pulledIds(table.name(), keys * share(table, server)));
        receive(lane, server -> Ledger.pulledRows(table.name(), rows * share(table, server)));
      } else if (op.type().equals(RemoteOps.PUSH)) {
        Sparse table = addressed(op, lane);
        boolean ofChanges = !table.holding().serversApplyOptimizer();

        boolean servesAll = ofChanges || pushes.count(RemoteOps.tableId(op)) == 1;
        double ids = table.distinct(servesAll ? step.ids(table.name()) : step.ids(op));
        double bytes = ids * table.pushedRowBytes();
        String what = ofChanges ? "row changes" : "row gradients";
        String why =
            ofChanges
                ? "the trainer has updated these rows and their state"
                : "the servers update these rows";
        send(lane, server -> message(what, table.name(), why, bytes * share(table, server)));
      }
    }
  }

  private void recordDense(String lane, Wiring.Receipt context) {
    DenseEntry table = dense(lane, context);
    List<String> names = table.parameters();
    double bytes = ServerShares.denseBytes(table.size(), job.servers());
    if (context.trained() && !job.isMode(Mode.SYNC) && !job.isMode(Mode.GEO)) {
      String whyOut = "the trainer updates its copy, and the servers add up the changes";
      String whyBack = "they hold every trainer's changes";
      send(lane, server -> new Message("weight changes", names, whyOut, bytes, bytes));
      receive(lane, server -> new Message("weights", names, whyBack, bytes, bytes));
    } else {
      String why = "they travel at the start, not at each step";
      receive(lane, server -> new Message("first weights", names, why, 0, bytes));
    }
  }

  /** Sync and geo trainers write to their own outboxes, and read others' whole. */
  void recordExchange(RoleEntry role, Sizes step) {
    if (manifest.coordination().outboxes().isEmpty()) {
      return;
    }
    if (job.isMode(Mode.GEO)) {
      recordRound(role, step);
      return;
    }
    List<String> names = role.exchanges().stream().map(RoleEntry.Exchange::name).toList();
    double share = 0;
    double result = 0;
    for (RoleEntry.Exchange each : role.exchanges()) {
      double bytes = step.bytes(each.name());
      boolean isSummed = each.combine().equals("sum") && !step.isSparse(each.name());
      share += isSummed || each.keys().isPresent() ? bytes / job.trainers() : 0;
      result += isSummed ? bytes / job.trainers() : each.keys().isPresent() ? 0 : bytes;
    }
    int others = job.trainers() - 1;
    String why = "each trainer sums a share for all; on one machine they use shared memory instead";
    double written = outboxes(share) * others + outboxes(result);
    recordTrade(
        role.folder(),
        "gradients",
        names,
        why,
        written,
        (outboxes(share) + outboxes(result)) * others);
  }

  private void recordRound(RoleEntry role, Sizes step) {
    int period = manifest.geoSteps();
    ledger.assumeGeo(period);
    List<String> names = new ArrayList<>();
    double bytes = 0;
    for (Sparse table : sparse.values()) {
      if (!table.holding().trainersPullRows()) {
        names.add(table.name());
        double row = Long.BYTES + (double) table.width() * Float.BYTES;
        bytes += table.distinct(step.ids(table.name()) * period) * row;
      }
    }
    for (Wiring.Receipt receipt : role.wiring().receipts()) {
      if (receipt.trained()) {
        DenseEntry table = dense(role.folder(), receipt);
        names.addAll(table.parameters());
        bytes += (double) table.size() * Float.BYTES;
      }
    }
    String why = "every trainer takes the mean of all changes";
    double written = Math.max(1, outboxes(bytes)) / period;
    recordTrade(role.folder(), "changes", names, why, written, written * (job.trainers() - 1));
  }

  private long capacity() {
    return Math.max(1, manifest.coordination().outboxSize());
  }

  /** How many it takes to carry so much. */
  private double outboxes(double bytes) {
    return Math.ceil(bytes / Float.BYTES / (double) capacity());
  }

  private void recordTrade(
      String lane, String what, List<String> names, String why, double written, double read) {
    if (names.isEmpty()) {
      return;
    }
    double bytes = ServerShares.denseBytes(capacity(), job.servers());
    double own = bytes * written;
    double others = bytes * read;
    send(lane, server -> new Message("own " + what, names, why, own, bytes));
    receive(lane, server -> new Message("other trainers' " + what, names, why, others, bytes));
  }

  private DenseEntry dense(String lane, Wiring.Receipt receipt) {
    DenseEntry table = dense.get(receipt.table());
    if (table == null) {
      throw job.damaged("it lacks dense table " + receipt.table() + ", which " + lane + " uses");
    }
    return table;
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
