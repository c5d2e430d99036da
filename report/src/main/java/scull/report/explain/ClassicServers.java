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
import scull.job.manifest.StoredEntry;
import scull.job.manifest.StoredJob;
import scull.job.manifest.UpdateEntry;
import scull.plan.spec.Mode;
import scull.report.explain.Explanation.Holding;
import scull.report.explain.Explanation.Lane;
import scull.report.explain.Explanation.Table;

/**
 * What each classic server holds.
 *
 * @param updates by parameter, job.json's entry for its update
 */
record ClassicServers(
    StoredJob job,
    List<StoredEntry> variables,
    Map<String, UpdateEntry> updates,
    Set<String> remote,
    Ledger ledger) {
  private record Piece(int server, String name, boolean isParameter, double bytes) {}

  void record(ClassicTraffic traffic) {
    ListMultimap<Integer, Piece> held = ArrayListMultimap.create();
    for (StoredEntry stored : variables) {
      List<Piece> pieces = stored.pieces().stream().map(piece -> piece(stored, piece)).toList();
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
      Program program = job.main(lane);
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

  private Piece piece(StoredEntry stored, StoredEntry.Piece piece) {
    double bytes =
        piece.shape().stream()
            .mapToDouble(extent -> (double) Math.max(0, extent))
            .reduce(elementBytes(stored.held().dtype()), (a, b) -> a * b);
    return new Piece(piece.server(), piece.name(), stored.held().parameter(), bytes);
  }

  private void recordTable(StoredEntry stored, List<Piece> pieces) {
    String name = stored.held().name();
    UpdateEntry update = updates.get(name);
    if (update != null) {
      List<String> servers = Lists.transform(pieces, piece -> ClassicTraffic.lane(piece.server()));
      ledger.add(
          new Table(
              name,
              remote.contains(name) ? "sparse" : "dense",
              stored.held().shape() + " on " + Wording.list(servers),
              String.join(", ", update.ops()),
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

  private int elementBytes(String label) {
    return Arrays.stream(DataType.values())
        .filter(type -> type.label().equals(label))
        .findFirst()
        .orElseThrow(() -> job.damaged("\"" + label + "\" is no data type"))
        .bytes();
  }
}
