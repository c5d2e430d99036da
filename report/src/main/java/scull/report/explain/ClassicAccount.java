package scull.report.explain;

import static com.google.common.collect.ImmutableSet.toImmutableSet;
import static java.util.Objects.requireNonNull;
import static scull.report.explain.Ledger.message;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.diagnostic.SourceLine;
import scull.ir.diagnostic.Wording;
import scull.ir.op.Lookup;
import scull.ir.op.RemoteOps;
import scull.passes.classic.Rpc;
import scull.plan.spec.Mode;
import scull.report.explain.Explanation.Batch;
import scull.report.explain.Explanation.Holding;
import scull.report.explain.Explanation.Lane;
import scull.report.explain.Explanation.Table;
import scull.report.folder.Node;
import scull.report.folder.SavedJob;
import scull.serialization.program.ProgramFiles;

/** The classic runtime, whose traffic is that of a trainer's send, recv and pull ops. */
final class ClassicAccount implements RuntimeAccount {
  private static final String TRAINER = "trainer";

  private final SavedJob job;
  private final Node manifest;
  private final Batch batch;
  private final Ledger ledger;
  private final Program input;
  private final Sizes step;
  private final Set<String> remote;
  private final Map<String, Node> updates = new LinkedHashMap<>();
  private final Map<String, Integer> serverAt = new HashMap<>();
  private final double[] received;

  ClassicAccount(SavedJob job, Batch batch, Ledger ledger) {
    this.job = job;
    this.manifest = job.manifest();
    this.batch = batch;
    this.ledger = ledger;
    this.input = ProgramFiles.read(job.folder().resolve("input/main.pb"));
    this.step = sizes(job.main(manifest.first("roles").get("folder")));
    this.remote = Set.copyOf(manifest.texts("remote_tables"));
    this.received = new double[job.servers()];
    manifest
        .items("updates")
        .forEach(update -> update.texts("parameters").forEach(name -> updates.put(name, update)));
    manifest.get("bindings").texts("endpoints").stream()
        .limit(received.length)
        .forEach(endpoint -> serverAt.put(endpoint, serverAt.size()));
  }

  private Sizes sizes(Program program) {
    return new Sizes(input, program, Map.of(TRAINER, program), batch);
  }

  @Override
  public List<Sizes> steps() {
    return List.of(step);
  }

  /** Paddle 1.8.5 sets gRPC's limits to the largest int, at both ends. */
  @Override
  public long messageLimit() {
    return Integer.MAX_VALUE;
  }

  @Override
  public String reason(Node verdict) {
    String name = verdict.text("parameter");
    Node update = updates.get(name);
    if (update == null) {
      return "no optimizer updates it";
    }
    String layout =
        update.items("slices").size() > 1
            ? "it is cut by rows, to share its update among servers"
            : "it is whole"
                + (update.has("whole_because") ? ", because " + update.text("whole_because") : "");
    String dispatch =
        switch (manifest.text("dispatch")) {
          case "bytes" -> "the emptiest server takes each piece";
          case "hash" -> "a hash of its name picks the server";
          default -> "the servers take pieces in turn";
        };
    return layout + "; " + dispatch + copies(name);
  }

  private String copies(String name) {
    List<Lookup> lookups = step.lookups().get(name);
    if (lookups.isEmpty()) {
      return "";
    }
    if (remote.contains(name)) {
      return "; trainers pull only the rows of each batch";
    }
    return "; trainers hold all of it, because "
        + (job.isMode(Mode.GEO)
            ? "geo trainers train their own copies"
            : lookups.stream().noneMatch(Lookup::asksToBeRemote)
                ? "none of its lookups is marked is_sparse"
                : "job.yaml says so, or a pull of float32 rows cannot serve all its uses");
  }

  @Override
  public void record() {
    Set<String> parameters =
        manifest.items("verdicts").stream()
            .map(each -> each.text("parameter"))
            .collect(toImmutableSet());
    Program main = requireNonNull(step.parts().get(TRAINER));
    List<Holding> memory = new ArrayList<>(step.memory(main, parameters, remote, 1));
    recordTraffic(step, 1);
    if (job.isMode(Mode.GEO)) {
      int period = manifest.count("k_steps");
      ledger.assume(
          "Geo trainers exchange changes every "
              + Wording.count(period, "step")
              + "; a link's bytes are the mean for one step.");
      Path exchange = job.subfolder(manifest.first("roles").get("folder")).resolve("exchange.pb");
      recordTraffic(sizes(ProgramFiles.read(exchange)), period);
      memory.add(
          new Holding(
              "weights as last exchanged",
              List.of(),
              updates.keySet().stream().mapToDouble(step::bytes).sum()));
    }
    ledger.add(
        new Lane(
            TRAINER,
            Lane.Kind.TRAINER,
            job.trainers(),
            "cpu",
            memory,
            Sections.of(main, step::source, Map.of())));
    ledger.assume("The trainers differ only in their ranks, so trainer 0 stands for all.");
    recordServers();
  }

  /** Each variable travels in an RPC of its own. */
  private void recordTraffic(Sizes sizes, int period) {
    for (Op op : sizes.flow().program().root().ops()) {
      if (op.type().equals(RemoteOps.SEND)) {
        List<String> names = op.inputNames();
        for (int i = 0; i < names.size(); i++) {
          String name = names.get(i);
          int server = server(op, "epmap", i);
          received[server] += sizes.bytes(name);
          String what =
              job.isMode(Mode.GEO)
                  ? "weight changes"
                  : sizes.isSparse(name) ? "row gradients" : "gradients";
          ledger.send(
              TRAINER,
              lane(server),
              message(
                  what, name, "this server updates their parameters", sizes.bytes(name), period));
        }
      } else if (op.type().equals(Rpc.RECV)) {
        List<String> names = op.outputNames();
        for (int i = 0; i < names.size(); i++) {
          ledger.send(
              lane(server(op, "epmap", i)),
              TRAINER,
              message(
                  "weights",
                  names.get(i),
                  "the trainer needs them after the update",
                  sizes.bytes(names.get(i)),
                  period));
        }
      } else if (op.type().equals(RemoteOps.PULL)) {
        recordPull(op);
      }
    }
  }

  private void recordPull(Op pull) {
    String table = Fusion.table(pull);
    List<Long> heights = pull.integers("height_sections");
    double height = heights.stream().mapToDouble(Long::doubleValue).sum();
    double ids =
        Math.min(
            height,
            RemoteOps.ids(pull).size() == step.lookups().get(table).size()
                ? step.ids(table)
                : step.ids(pull));
    for (int i = 0; i < heights.size(); i++) {
      double rows = ids * heights.get(i).doubleValue() / height;
      String server = lane(server(pull, "endpoints", i));
      ledger.send(
          TRAINER,
          server,
          message("ids", table, "a pull asks for the batch's rows", rows * Long.BYTES, 1));
      ledger.send(
          server,
          TRAINER,
          message("rows", table, "they answer a pull", rows * step.bytes(table) / height, 1));
    }
  }

  private int server(Op op, String attribute, int position) {
    List<String> endpoints = op.texts(attribute);
    Integer server = position < endpoints.size() ? serverAt.get(endpoints.get(position)) : null;
    if (server == null) {
      throw manifest
          .get("bindings")
          .get("endpoints")
          .damaged("a list with a server for each variable of the trainer's " + op.type());
    }
    return server;
  }

  private static String lane(int server) {
    return "server-" + server;
  }

  private void recordServers() {
    Map<Integer, ListMultimap<Boolean, Holding>> held = new HashMap<>();
    for (Node stored : manifest.items("stored")) {
      double total = 0;
      for (Node piece : stored.items("pieces")) {
        double bytes =
            piece.items("shape").stream()
                .mapToDouble(extent -> (double) extent.number(0, Long.MAX_VALUE))
                .reduce(elementBytes(stored.get("dtype")), (a, b) -> a * b);
        total += bytes;
        held.computeIfAbsent(
                piece.index("server", received.length),
                unused ->
                    MultimapBuilder.treeKeys(Comparator.<Boolean>reverseOrder())
                        .arrayListValues()
                        .build())
            .put(stored.flag("parameter"), new Holding("", List.of(piece.text("name")), bytes));
      }
      Node update = updates.get(stored.text("name"));
      if (update != null) {
        List<String> servers =
            stored.items("pieces").stream()
                .map(piece -> lane(piece.index("server", received.length)))
                .toList();
        ledger.add(
            new Table(
                stored.text("name"),
                remote.contains(stored.text("name")) ? "sparse" : "dense",
                stored.texts("shape") + " on " + Wording.list(servers),
                String.join(", ", update.texts("ops")),
                total));
      }
    }
    for (int server = 0; server < received.length; server++) {
      List<Holding> memory = new ArrayList<>();
      Optional.ofNullable(held.get(server))
          .ifPresent(
              pieces ->
                  pieces
                      .asMap()
                      .forEach(
                          (isParameter, alike) ->
                              memory.add(
                                  new Holding(
                                      isParameter ? "parameters" : "optimizer and other state",
                                      alike.stream()
                                          .flatMap(piece -> piece.names().stream())
                                          .toList(),
                                      alike.stream().mapToDouble(Holding::bytes).sum()))));
      // A sync server keeps each trainer's gradient, and their sum.
      memory.add(
          new Holding(
              "received gradients",
              List.of(),
              received[server]
                  * (job.isMode(Mode.SYNC) && job.trainers() > 1 ? job.trainers() + 1.0 : 1)));
      Program program = ProgramFiles.read(job.folder().resolve(lane(server)).resolve("main.pb"));
      ledger.add(
          new Lane(
              lane(server),
              Lane.Kind.SERVER,
              1,
              "cpu",
              memory,
              Sections.of(program, SourceLine::of, Map.of())));
    }
  }

  private static int elementBytes(Node label) {
    return Arrays.stream(DataType.values())
        .filter(type -> type.label().equals(label.text()))
        .findFirst()
        .orElseThrow(() -> label.damaged("a data type"))
        .bytes();
  }
}
