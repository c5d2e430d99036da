package scull.report.explain;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import scull.job.manifest.RowLayouts;
import scull.job.manifest.SparseEntry;
import scull.plan.facts.Holding;
import scull.plan.facts.RuleKind;
import scull.serialization.checkpoint.RowLayout;

/** How Paddle's table servers divide tables among themselves, and what a row costs there. */
final class ServerShares {
  /** A row's key, hash node, vector and allocation headers. */
  static final int BYTES_AROUND_ROW = 64;

  private static final int MOST_SINGLE_LANES = 4;

  /** Consecutive servers that hold the same share of every table. */
  record Group(int first, int count) {
    String name() {
      return count == 1 ? "server-" + first : "servers " + first + " to " + (first + count - 1);
    }
  }

  /** A table of rows, as job.json has it. */
  record Sparse(
      int id,
      String name,
      double rows,
      int width,
      int storedWidth,
      boolean bounded,
      int shards,
      Holding holding,
      Optional<RuleKind> rule,
      boolean countsShows) {
    static Sparse of(SparseEntry table) {
      return new Sparse(
          table.id(),
          table.name(),
          (double) table.rows(),
          table.width(),
          table.storedWidth(),
          table.bounded(),
          table.shards(),
          table.holding(),
          table.ruleKind(),
          table.sendsCounts());
    }

    /** Each server takes a run of shards, rounded up, so the last may get fewer or none. */
    double share(int server, int servers) {
      long each = ((long) shards + servers - 1) / servers;
      return (double) Math.max(0, Math.min(each, shards - each * server)) / shards;
    }

    /** A client merges repeated ids before it sends them. */
    double distinct(double ids) {
      return bounded ? Math.min(ids, rows) : ids;
    }

    /** The key, a slot number, two counts and the gradient. */
    double pushedRowBytes() {
      return Long.BYTES + Float.BYTES * (double) layout().pushedValues();
    }

    double storedRowBytes() {
      return BYTES_AROUND_ROW
          + Float.BYTES * (double) (holding.trainersPullRows() ? layout().storedValues() : width);
    }

    private RowLayout layout() {
      return RowLayouts.of(storedWidth, countsShows, rule.orElse(RuleKind.SGD));
    }
  }

  private ServerShares() {}

  static List<Group> groups(Collection<Sparse> tables, int servers) {
    List<Group> groups = new ArrayList<>();
    int first = 0;
    for (int server = 1; server <= servers; server++) {
      int last = server - 1;
      if (server == servers
          || servers <= MOST_SINGLE_LANES
          || tables.stream()
              .anyMatch(table -> table.share(last, servers) != table.share(last + 1, servers))) {
        groups.add(new Group(first, server - first));
        first = server;
      }
    }
    return groups;
  }

  /** Every server gets an equal part of a dense table, padded. */
  static double denseBytes(long values, int servers) {
    long part = values / servers + 1;
    return (double) part * Float.BYTES;
  }
}
