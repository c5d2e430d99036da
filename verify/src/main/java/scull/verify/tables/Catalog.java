package scull.verify.tables;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.base.Ascii;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.serialization.tables.DescribedTable;
import scull.verify.step.Findings;

/** The tables of a job by id, once job.json and tables.pbtxt are found to agree on them. */
final class Catalog {
  static final String FILE = "tables.pbtxt";

  private final Findings findings;
  private final Map<Long, DescribedTable> described = new HashMap<>();
  private final Map<Long, TablesJob.Sparse> sparse = new LinkedHashMap<>();
  private final Map<Long, TablesJob.Dense> dense = new LinkedHashMap<>();
  private final Set<Long> claimed = new HashSet<>();

  Catalog(TablesJob job, Findings findings) {
    this.findings = findings;
    job.described()
        .unread()
        .ifPresent(
            what -> findings.unknown(FILE, "it has a setting that Scull does not know: " + what));
    for (DescribedTable table : job.described().tables()) {
      if (described.put(table.id(), table) != null) {
        findings.table(FILE, "two tables have the id " + table.id());
      }
    }
    job.sparse().forEach(this::add);
    for (TablesJob.Dense table : job.dense()) {
      dense.put(table.id(), table);
      requireDense(table.id(), table.rule(), table.size(), job.servers());
    }
    job.mail().forEach((id, size) -> requireDense(id, "sum", size, job.servers()));
  }

  static String place(long id) {
    return FILE + ", table " + id;
  }

  Collection<TablesJob.Sparse> sparse() {
    return sparse.values();
  }

  Optional<TablesJob.Sparse> sparse(long id) {
    return Optional.ofNullable(sparse.get(id));
  }

  /** The names of the tables that no trainer holds. */
  Set<String> remote() {
    return sparse.values().stream()
        .filter(found -> found.holding().trainersPullRows())
        .map(TablesJob.Sparse::name)
        .collect(toImmutableSet());
  }

  Collection<TablesJob.Dense> dense() {
    return dense.values();
  }

  Optional<TablesJob.Dense> dense(long id) {
    return Optional.ofNullable(dense.get(id));
  }

  Optional<DescribedTable> described(long id) {
    return Optional.ofNullable(described.get(id));
  }

  private void add(TablesJob.Sparse table) {
    sparse.put(table.id(), table);
    claim(
            table.id(),
            table.holding().trainersPullRows()
                ? DescribedTable.Kind.SPARSE
                : DescribedTable.Kind.GEO)
        .ifPresent(
            found -> {
              agree(table.id(), "name", found.name(), table.name());
              agree(table.id(), "width", found.width(), table.storedWidth());
              agree(table.id(), "shard count", found.shards(), table.shards());
            });
  }

  private void requireDense(long id, String rule, long size, int servers) {
    claim(id, DescribedTable.Kind.DENSE)
        .ifPresent(
            found -> {
              agree(id, "rule", found.rule(), rule);
              agree(id, "size", found.size(), size);
              agree(id, "embedx_dim", found.width(), 1L);
              agree(id, "size on each server", found.slice(), size / Math.max(1, servers) + 1);
            });
  }

  private Optional<DescribedTable> claim(long id, DescribedTable.Kind kind) {
    if (!claimed.add(id)) {
      findings.table("job.json", "table " + id + " is used for two purposes");
    }
    Optional<DescribedTable> found = described(id).filter(table -> table.kind() == kind);
    if (found.isEmpty()) {
      findings.table(
          FILE, "the servers have no " + Ascii.toLowerCase(kind.name()) + " table " + id);
    }
    return found;
  }

  private void agree(long id, String what, Object found, Object wanted) {
    if (!found.equals(wanted)) {
      findings.table(
          place(id),
          "table " + id + " has the " + what + " " + found + ", but the job needs " + wanted);
    }
  }
}
