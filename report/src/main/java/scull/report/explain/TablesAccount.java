package scull.report.explain;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static scull.report.explain.Ledger.message;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.diagnostic.Wording;
import scull.ir.op.Lookup;
import scull.ir.op.RemoteOps;
import scull.plan.spec.Mode;
import scull.report.explain.Explanation.Batch;
import scull.report.explain.Explanation.Holding;
import scull.report.explain.Explanation.Lane;
import scull.report.explain.Explanation.Message;
import scull.report.explain.Explanation.Table;
import scull.report.explain.ServerShares.Group;
import scull.report.explain.ServerShares.Sparse;
import scull.report.folder.Node;
import scull.report.folder.SavedJob;
import scull.serialization.files.InputFiles;

/** The tables runtime, with whole trainers or with stages. */
final class TablesAccount implements RuntimeAccount {
  private static final Pattern LIMIT = Pattern.compile("-max_body_size=(\\d{1,18})");

  private static final long BRPC_DEFAULT_LIMIT = 64 << 20;

  private final SavedJob job;
  private final Node manifest;
  private final Ledger ledger;
  private final Map<Long, Sparse> sparse = new LinkedHashMap<>();
  private final Map<Long, Node> dense = new LinkedHashMap<>();
  private final Set<String> remote = new HashSet<>();
  private final Set<String> parameters = new HashSet<>();
  private final List<Group> servers;
  private final List<Sizes> steps;

  TablesAccount(SavedJob job, Batch batch, Ledger ledger) {
    this.job = job;
    this.manifest = job.manifest();
    this.ledger = ledger;
    manifest.items("sparse_tables").stream()
        .map(Sparse::of)
        .forEach(table -> sparse.put(table.id(), table));
    manifest.items("dense_tables").forEach(table -> dense.put(table.number("id"), table));
    manifest.items("verdicts").forEach(verdict -> parameters.add(verdict.text("parameter")));
    sparse.values().stream()
        .filter(table -> !table.isGeo())
        .forEach(table -> remote.add(table.name()));
    this.servers = ServerShares.groups(sparse.values(), job.servers());
    manifest.first("roles");
    this.steps = manifest.items("roles").stream().map(role -> sizes(role, batch)).toList();
  }

  private Sizes sizes(Node role, Batch batch) {
    Program whole = job.main(role.get("folder"));
    Map<String, Program> parts = new LinkedHashMap<>();
    if (manifest.has("heter")) {
      manifest
          .get("heter")
          .items("stages")
          .forEach(stage -> parts.put(stage.text("folder"), job.main(stage.get("folder"))));
    } else {
      parts.put(role.text("folder"), whole);
    }
    return new Sizes(job.main(role.get("input")), whole, parts, batch);
  }

  @Override
  public List<Sizes> steps() {
    return steps;
  }

  @Override
  public long messageLimit() {
    Matcher flag =
        LIMIT.matcher(
            new String(InputFiles.readDescription(job.folder().resolve("tables.pbtxt")), UTF_8));
    return flag.find() ? Long.parseLong(flag.group(1)) : BRPC_DEFAULT_LIMIT;
  }

  @Override
  public String reason(Node verdict) {
    if (verdict.has("reason")) {
      return verdict.text("reason");
    }
    String name = verdict.text("parameter");
    List<Lookup> lookups =
        steps.stream().flatMap(step -> step.lookups().get(name).stream()).toList();
    if (remote.contains(name)) {
      return "only lookups read it, so only the rows of each batch travel";
    }
    if (verdict.text("home").startsWith("geo")) {
      return "in geo mode each trainer trains a copy, and only changed rows travel";
    }
    if (!verdict.text("home").contains("table")) {
      return "no table can hold it";
    }
    return lookups.isEmpty()
        ? "ops read all of it, so each trainer holds a copy"
        : lookups.stream().anyMatch(Lookup::asksToBeRemote)
            ? "it cannot be trained row by row on the servers; transpile's notice dense-embedding says why"
            : "none of its lookups is marked is_sparse";
  }

  @Override
  public void record() {
    recordServers();
    if (manifest.has("heter")) {
      new StageAccount(job, steps.get(0), ledger).record(this);
      return;
    }
    List<Node> roles = manifest.items("roles");
    if (roles.size() > 1) {
      ledger.assume(
          "Each program has a lane, though one process runs them all; the parameters that they share count in each.");
    }
    for (int i = 0; i < roles.size(); i++) {
      Node role = roles.get(i);
      Sizes step = steps.get(i);
      Program program = requireNonNull(step.parts().get(role.text("folder")));
      List<Holding> memory = new ArrayList<>(memory(step, program, manifest.count("threads")));
      if (job.isMode(Mode.GEO)) {
        memory.add(
            new Holding(
                "weights as last exchanged",
                List.of(),
                parameters.stream()
                    .sorted()
                    .filter(name -> !remote.contains(name))
                    .mapToDouble(step::bytes)
                    .sum()));
      }
      ledger.add(
          new Lane(
              role.text("folder"),
              Lane.Kind.TRAINER,
              job.trainers(),
              "cpu",
              memory,
              Sections.of(program, step::source, Map.of())));
      recordTraffic(role, program, step);
      recordExchange(role, step);
    }
  }

  List<Holding> memory(Sizes step, Program program, int copies) {
    return step.memory(program, parameters, remote, copies);
  }

  /** Between the servers and one trainer or stage. */
  void recordTraffic(Node role, Program program, Sizes step) {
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
          throw manifest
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
            ? manifest.get("communicator").count("communicator_max_merge_var_num")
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
  private void recordExchange(Node role, Sizes step) {
    Node coordination = manifest.get("coordination");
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

  private void recordServers() {
    for (Sparse table : sparse.values()) {
      String layout =
          (table.bounded() ? Wording.count((long) table.rows(), "row") : "any 64-bit key")
              + ", width "
              + table.width()
              + ", "
              + Wording.count(table.shards(), "shard")
              + ", "
              + Folding.bytes(table.storedRowBytes())
              + " a row";
      ledger.add(
          new Table(
              table.name() + " (table " + table.id() + ")",
              table.isGeo() ? "geo" : "sparse",
              layout,
              table.isGeo() ? "sum" : table.rule(),
              table.rows() * table.storedRowBytes()));
      ledger.assume(
          "A server holds every declared row of its shards, each with its rule's state and about "
              + ServerShares.BYTES_AROUND_ROW
              + " bytes of overhead. A row that is not seeded takes memory only once it occurs.");
      if (!table.bounded()) {
        ledger.assume(
            "A table that takes any key grows with the data, and may outgrow its declared rows.");
      }
    }
    dense.forEach(
        (id, table) ->
            ledger.add(
                new Table(
                    "table " + id,
                    "dense",
                    Wording.count(table.number("size"), "value")
                        + " of "
                        + Wording.count(table.items("parameters").size(), "parameter"),
                    table.text("rule"),
                    (double) table.number("size") * Float.BYTES)));
    Node coordination = manifest.get("coordination");
    for (Group server : servers) {
      List<Holding> memory =
          Stream.of(
                  new Holding(
                      "sparse tables",
                      sparse.values().stream()
                          .filter(table -> table.share(server.first(), job.servers()) > 0)
                          .map(Sparse::name)
                          .toList(),
                      sparse.values().stream()
                          .mapToDouble(
                              table ->
                                  table.rows()
                                      * table.storedRowBytes()
                                      * table.share(server.first(), job.servers()))
                          .sum()),
                  new Holding(
                      "dense tables",
                      dense.values().stream()
                          .flatMap(table -> table.texts("parameters").stream())
                          .toList(),
                      dense.values().stream()
                          .mapToDouble(
                              table -> ServerShares.denseBytes(table.number("size"), job.servers()))
                          .sum()),
                  new Holding(
                      "trainers' mailboxes",
                      List.of(),
                      coordination.items("mailboxes").size()
                              * ServerShares.denseBytes(
                                  coordination.number("mailbox_size"), job.servers())
                          + coordination.items("outboxes").size()
                              * ServerShares.denseBytes(
                                  coordination.number("outbox_size"), job.servers())))
              .filter(holding -> holding.bytes() > 0)
              .toList();
      ledger.add(
          new Lane(server.name(), Lane.Kind.SERVER, server.count(), "cpu", memory, List.of()));
    }
  }
}
