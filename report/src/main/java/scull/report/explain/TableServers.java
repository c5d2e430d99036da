package scull.report.explain;

import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import scull.ir.diagnostic.Wording;
import scull.job.manifest.CoordinationEntry;
import scull.job.manifest.DenseEntry;
import scull.job.manifest.StoredJob;
import scull.plan.facts.RuleKind;
import scull.report.explain.Explanation.Holding;
import scull.report.explain.Explanation.Lane;
import scull.report.explain.Explanation.Table;
import scull.report.explain.ServerShares.Group;
import scull.report.explain.ServerShares.Sparse;

/** The tables, and what each server holds of them. */
record TableServers(
    StoredJob job,
    CoordinationEntry coordination,
    Map<Integer, Sparse> sparse,
    Map<Integer, DenseEntry> dense,
    List<Group> servers) {
  void record(Ledger ledger) {
    for (Sparse table : sparse.values()) {
      String layout =
          (table.bounded() ? Wording.count((long) table.rows(), "row") : "any 64-bit key")
              + ", width "
              + table.width()
              + (table.storedWidth() == table.width()
                  ? ""
                  : " (" + table.storedWidth() + " values with its state)")
              + ", "
              + Wording.count(table.shards(), "shard")
              + ", "
              + Folding.bytes(table.storedRowBytes())
              + " a row";
      ledger.add(
          new Table(
              table.name() + " (table " + table.id() + ")",
              table.holding().trainersPullRows() ? "sparse" : "geo",
              layout,
              table.rule().map(RuleKind::label).orElse("sum"),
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
                    Wording.count(table.size(), "value")
                        + " of "
                        + Wording.count(table.parameters().size(), "parameter"),
                    table.rule().label(),
                    (double) table.size() * Float.BYTES)));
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
                          .flatMap(table -> table.parameters().stream())
                          .toList(),
                      dense.values().stream()
                          .mapToDouble(
                              table -> ServerShares.denseBytes(table.size(), job.servers()))
                          .sum()),
                  new Holding(
                      "trainers' mailboxes",
                      List.of(),
                      coordination.mailboxes().size()
                              * ServerShares.denseBytes(coordination.mailboxSize(), job.servers())
                          + coordination.outboxes().size()
                              * ServerShares.denseBytes(coordination.outboxSize(), job.servers())))
              .filter(holding -> holding.bytes() > 0)
              .toList();
      ledger.add(
          new Lane(server.name(), Lane.Kind.SERVER, server.count(), "cpu", memory, List.of()));
    }
  }
}
