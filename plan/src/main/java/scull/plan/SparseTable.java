package scull.plan;

import java.util.Optional;
import scull.plan.spec.Entry;
import scull.plan.spec.TableSpec;

/**
 * An embedding table on the servers.
 *
 * @param rule empty for a geo table, which trainers update and servers only add up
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
    Optional<ServerRule> rule,
    TableSpec.Accessor accessor,
    boolean seeded,
    double initialRange,
    int shards,
    int embedxThreshold,
    Optional<TableSpec.Eviction> eviction,
    Optional<Entry> admission) {
  /** Whether trainers pull rows and push gradients, and never hold the table. */
  public boolean isRemote() {
    return rule.isPresent();
  }

  public boolean countsShows() {
    return accessor == TableSpec.Accessor.CTR;
  }
}
