package scull.report.explain;

import static scull.report.explain.ClassicAccount.TRAINER;
import static scull.report.explain.Ledger.message;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import scull.ir.Op;
import scull.ir.op.RemoteOps;
import scull.ir.op.RpcOps;
import scull.job.manifest.StoredJob;
import scull.passes.classic.Rpc;
import scull.plan.spec.Mode;

/** What a classic trainer's send, recv and pull ops move. Each variable has an RPC of its own. */
final class ClassicTraffic {
  private final StoredJob job;
  private final Sizes step;
  private final Ledger ledger;
  private final Map<String, Integer> serverAt = new HashMap<>();
  private final double[] received;

  ClassicTraffic(StoredJob job, List<String> endpoints, Sizes step, Ledger ledger) {
    this.job = job;
    this.step = step;
    this.ledger = ledger;
    this.received = new double[job.servers()];
    endpoints.forEach(endpoint -> serverAt.put(endpoint, serverAt.size()));
  }

  static String lane(int server) {
    return "server-" + server;
  }

  /** The bytes that one trainer has been seen to send to a server. */
  double receivedBy(int server) {
    return received[server];
  }

  /** For a program that runs once in {@code period} steps. */
  void record(Sizes sizes, int period) {
    for (Op op : sizes.flow().program().root().ops()) {
      switch (op.type()) {
        case RemoteOps.SEND -> recordSend(op, sizes, period);
        case Rpc.RECV -> recordRecv(op, sizes, period);
        case RemoteOps.PULL -> recordPull(op);
        default -> {}
      }
    }
  }

  private void recordSend(Op send, Sizes sizes, int period) {
    List<String> names = send.inputNames();
    for (int i = 0; i < names.size(); i++) {
      String name = names.get(i);
      int server = server(send, RpcOps.ENDPOINT_MAP, i);
      received[server] += sizes.bytes(name);
      String what =
          job.isMode(Mode.GEO)
              ? "weight changes"
              : sizes.isSparse(name) ? "row gradients" : "gradients";
      String why = "this server updates their parameters";
      ledger.send(TRAINER, lane(server), message(what, name, why, sizes.bytes(name), period));
    }
  }

  private void recordRecv(Op recv, Sizes sizes, int period) {
    List<String> names = recv.outputNames();
    for (int i = 0; i < names.size(); i++) {
      String name = names.get(i);
      String server = lane(server(recv, RpcOps.ENDPOINT_MAP, i));
      String why = "the trainer needs them after the update";
      ledger.send(server, TRAINER, message("weights", name, why, sizes.bytes(name), period));
    }
  }

  private void recordPull(Op pull) {
    String table = Fusion.table(pull);
    List<Long> heights = pull.integers("height_sections");
    double height = heights.stream().mapToDouble(Long::doubleValue).sum();
    double ids = Math.min(height, step.pulledIds(pull, table));
    for (int i = 0; i < heights.size(); i++) {
      double rows = ids * heights.get(i).doubleValue() / height;
      String server = lane(server(pull, "endpoints", i));
      ledger.send(TRAINER, server, Ledger.pulledIds(table, rows * Long.BYTES));
      ledger.send(server, TRAINER, Ledger.pulledRows(table, rows * step.bytes(table) / height));
    }
  }

  private int server(Op op, String attribute, int position) {
    List<String> endpoints = op.texts(attribute);
    Integer server = position < endpoints.size() ? serverAt.get(endpoints.get(position)) : null;
    if (server == null) {
      throw job.damaged("its endpoints lack a server for a variable of the trainer's " + op.type());
    }
    return server;
  }
}
