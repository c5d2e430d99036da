package scull.plan;

import java.util.Optional;
import scull.plan.facts.Holding;
import scull.plan.facts.Home;
import scull.plan.facts.RowFormat;
import scull.plan.spec.Entry;
import scull.plan.spec.TableSpec;

/**
 * An embedding table on the servers.
 *
 * @param rule present if the servers apply the optimizer
 * @param format present if rows hold the state of an optimizer that trainers run
 * @param seeded whether every row is filled from the user's initializer at launch
 * @param initialRange rows that are not seeded start uniformly within plus or minus this
 * @param admission a probability or a count filter
 */
public record SparseTable(
    int id,
    String name,
    long rows,
    int width,
    boolean bounded,
    Holding holding,
    Optional<ServerRule> rule,
    Optional<RowFormat> format,
    TableSpec.Accessor accessor,
    boolean seeded,
    double initialRange,
    int shards,
    int embedxThreshold,
    Optional<TableSpec.Eviction> eviction,
    Optional<Entry> admission) {

  public Home home() {
    return new Home(holding.trainersPullRows() ? Home.Kind.SPARSE_TABLE : Home.Kind.GEO_TABLE, id);
  }

  /** The values of a row on the servers. */
  public int storedWidth() {
    return Math.toIntExact(format.map(found -> found.storedWidth(width)).orElse((long) width));
  }

  public boolean countsShows() {
    return accessor == TableSpec.Accessor.CTR;
  }

  /** Whether the counts of shows and clicks are the first columns of a row on the wire. */
  public boolean sendsCounts() {
    return format.map(found -> found.counting().travels()).orElse(countsShows());
  }
}
