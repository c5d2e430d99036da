package scull.report.explain;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.DataType;
import scull.ir.Program;
import scull.ir.diagnostic.SourceLine;
import scull.ir.diagnostic.Wording;
import scull.plan.spec.Mode;
import scull.report.explain.Explanation.Holding;
import scull.report.explain.Explanation.Lane;
import scull.report.explain.Explanation.Table;
import scull.report.folder.Node;
import scull.report.folder.SavedJob;
import scull.serialization.program.ProgramFiles;

/**
 * What each classic server holds.
 *
 * @param updates by parameter, job.json's entry for its update
 */
record ClassicServers(SavedJob job, Map<String, Node> updates, Set<String> remote, Ledger ledger) {
  private record Piece(int server, String name, boolean isParameter, double bytes) {}

  void record(ClassicTraffic traffic) {
    ListMultimap<Integer, Piece> held = ArrayListMultimap.create();
    for (Node stored : job.manifest().items("stored")) {
      List<Piece> pieces =
          stored.items("pieces").stream().map(piece -> piece(stored, piece)).toList();
      pieces.forEach(piece -> held.put(piece.server(), piece));
      recordTable(stored, pieces);
    }
    // A sync server keeps each trainer's gradient, and their sum.
    double copies = job.isMode(Mode.SYNC) && job.trainers() > 1 ? job.trainers() + 1.0 : 1;
    for (int server = 0; server < job.servers(); server++) {
      List<Holding> memory = new ArrayList<>();
      holding("parameters", held.get(server), true).ifPresent(memory::add);
      holding("optimizer and other state", held.get(server), false).ifPresent(memory::add);
      memory.add(new Holding("received gradients", List.of(), traffic.receivedBy(server) * copies));
      String lane = ClassicTraffic.lane(server);
      Program program = ProgramFiles.read(job.folder().resolve(lane).resolve("main.pb"));
      ledger.add(
          new Lane(
              lane,
              Lane.Kind.SERVER,
              1,
              "cpu",
              memory,
              Sections.of(program, SourceLine::of, Map.of())));
    }
  }

  private Piece piece(Node stored, Node piece) {
    double bytes =
        piece.items("shape").stream()
            .mapToDouble(extent -> (double) extent.number(0, Long.MAX_VALUE))
            .reduce(elementBytes(stored.get("dtype")), (a, b) -> a * b);
    return new Piece(
        piece.index("server", job.servers()), piece.text("name"), stored.flag("parameter"), bytes);
  }

  private void recordTable(Node stored, List<Piece> pieces) {
    String name = stored.text("name");
    Node update = updates.get(name);
    if (update != null) {
      List<String> servers = Lists.transform(pieces, piece -> ClassicTraffic.lane(piece.server()));
      ledger.add(
          new Table(
              name,
              remote.contains(name) ? "sparse" : "dense",
              stored.texts("shape") + " on " + Wording.list(servers),
              String.join(", ", update.texts("ops")),
              bytes(pieces)));
    }
  }

  private static Optional<Holding> holding(String what, List<Piece> held, boolean parameters) {
    List<Piece> alike = held.stream().filter(piece -> piece.isParameter() == parameters).toList();
    return alike.isEmpty()
        ? Optional.empty()
        : Optional.of(new Holding(what, alike.stream().map(Piece::name).toList(), bytes(alike)));
  }

  private static double bytes(List<Piece> pieces) {
    return pieces.stream().mapToDouble(Piece::bytes).sum();
  }

  private static int elementBytes(Node label) {
    return Arrays.stream(DataType.values())
        .filter(type -> type.label().equals(label.text()))
        .findFirst()
        .orElseThrow(() -> label.damaged("a data type"))
        .bytes();
  }
}
