package scull.job.tables;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Streams;
import java.util.OptionalInt;
import scull.job.manifest.CoordinationEntry;
import scull.plan.Plan;
import scull.plan.ServerRule;
import scull.plan.SparseTable;
import scull.plan.spec.Entry;
import scull.plan.spec.JobSpec;
import scull.plan.spec.TableSpec;
import scull.serialization.tables.ServerTable;
import scull.serialization.tables.ServerTable.RowRule;
import scull.serialization.tables.TablesDescription;

/** Describes a plan's tables to Paddle's servers. */
final class ServerTables {
  private static final double UNCLICKED_SCORE = 0.1;

  private ServerTables() {}

  static TablesDescription of(Plan plan, CoordinationEntry coordination) {
    // Trainers that run the optimizer also draw the lots, and the servers must then make every row.
    boolean admitsByChance =
        plan.sparse().stream().allMatch(table -> table.format().isEmpty())
            && plan.sparse().stream()
                .anyMatch(table -> table.admission().orElse(null) instanceof Entry.Probability);
    return new TablesDescription(
        plan.spec().servers(),
        flags(plan.spec(), admitsByChance),
        Streams.<ServerTable>concat(
                plan.sparse().stream()
                    .map(
                        table ->
                            table.holding().trainersPullRows()
                                ? sparse(table, admitsByChance)
                                : new ServerTable.Geo(
                                    table.id(),
                                    table.name(),
                                    table.rows(),
                                    table.width(),
                                    plan.spec().trainers())),
                plan.dense().stream()
                    .map(
                        table ->
                            new ServerTable.Dense(
                                table.id(), table.context(), table.size(), table.summary())),
                Coordination.tables(coordination).stream())
            .collect(toImmutableList()));
  }

  private static ImmutableMap<String, String> flags(JobSpec spec, boolean admitsByChance) {
    ImmutableMap.Builder<String, String> flags =
        ImmutableMap.<String, String>builder()
            // By default a client holds back a dozen pushes, and Adam does not converge on weights
            // that stale.
            .put("pserver_push_dense_merge_limit", "0")
            .put("pserver_push_sparse_merge_limit", "0")
            .put("pserver_async_push_dense_interval_ms", "1")
            .put("pserver_async_push_sparse_interval_ms", "1")
            .put("pserver_max_async_call_num", Integer.toString(spec.threads()))
            .put("max_body_size", Integer.toString(Integer.MAX_VALUE))
            .put("socket_max_unwritten_bytes", Long.toString(1L << 34));
    return (admitsByChance ? flags.put("pserver_enable_create_feasign_randomly", "true") : flags)
        .buildOrThrow();
  }

  /**
   * Servers know no entries, only scores. A count filter makes each show score 1, against the
   * embedx threshold. A probability makes it score that probability, which a flag turns into the
   * chance of a new row. The flag holds for all tables, so the others' scores are scaled to reach
   * 1.
   */
  private static ServerTable sparse(SparseTable table, boolean admitsByChance) {
    double unit = admitsByChance ? 1 / UNCLICKED_SCORE : 1;
    double unclicked = UNCLICKED_SCORE * unit;
    double clicked = unit;
    int threshold = table.embedxThreshold();
    Entry admission = table.admission().orElse(null);
    if (admission instanceof Entry.CountFilter filter) {
      unit = unclicked = clicked = 1;
      threshold = Math.max(threshold, filter.count());
    } else if (admission instanceof Entry.Probability chance) {
      unit = unclicked = clicked = chance.probability();
    }
    TableSpec.Eviction eviction =
        table.eviction().orElse(new TableSpec.Eviction(OptionalInt.empty(), 0, 1));
    return new ServerTable.Sparse(
        table.id(),
        table.name(),
        table.storedWidth(),
        table.shards(),
        table.sendsCounts(),
        // Without a rule, servers subtract what is pushed.
        table.rule().map(ServerTables::rule).orElse(new RowRule.Sgd(1)),
        table.initialRange(),
        (int) Math.round(threshold * unit),
        new ServerTable.Scoring(
            unclicked,
            clicked,
            eviction.decay(),
            eviction.belowScore() * unit,
            eviction.afterUnseenEpochs().orElse(Integer.MAX_VALUE)));
  }

  private static RowRule rule(ServerRule rule) {
    if (rule instanceof ServerRule.Adam adam) {
      return new RowRule.Adam(adam.rate(), adam.beta1(), adam.beta2(), adam.epsilon());
    }
    return rule instanceof ServerRule.Adagrad
        ? new RowRule.Adagrad(rule.rate(), 1)
        : new RowRule.Sgd(rule.rate());
  }
}
