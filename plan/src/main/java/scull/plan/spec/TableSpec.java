package scull.plan.spec;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import java.util.List;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import scull.plan.facts.RuleKind;

/**
 * The user's settings for one embedding table. What is empty follows from the program.
 *
 * @param bounded whether every key is below the table's declared number of rows
 * @param width only checked against the program
 * @param seed whether to fill every row from the user's initializer at launch
 * @param learningRate a fixed rate in place of the program's
 */
public record TableSpec(
    Optional<Placement> placement,
    Optional<Boolean> bounded,
    OptionalInt width,
    Optional<Boolean> seed,
    Optional<Accessor> accessor,
    Optional<RuleKind> rule,
    OptionalDouble learningRate,
    OptionalInt shards,
    OptionalInt embedxThreshold,
    Optional<Eviction> eviction,
    Optional<Entry> entry) {
  public static final TableSpec DEFAULTS =
      new TableSpec(
          Optional.empty(),
          Optional.empty(),
          OptionalInt.empty(),
          Optional.empty(),
          Optional.empty(),
          Optional.empty(),
          OptionalDouble.empty(),
          OptionalInt.empty(),
          OptionalInt.empty(),
          Optional.empty(),
          Optional.empty());

  /**
   * The keys of job.yaml that are stated, and that mean something only for a table that servers
   * train.
   */
  public List<String> serverKeys() {
    ImmutableMap<String, Boolean> stated =
        ImmutableMap.of(
            "accessor",
            accessor.isPresent(),
            "rule",
            rule.isPresent(),
            "learning_rate",
            learningRate.isPresent(),
            "shards",
            shards.isPresent(),
            "embedx_threshold",
            embedxThreshold.isPresent(),
            "eviction",
            eviction.isPresent(),
            "entry",
            entry.isPresent(),
            "seed",
            seed.isPresent());
    return List.copyOf(Maps.filterValues(stated, Boolean::booleanValue).keySet());
  }

  /** Who applies the table's updates. */
  public enum Placement {
    SERVER,
    TRAINER
  }

  /** The layout of a row on the servers. */
  public enum Accessor {
    /** Every column is a weight. */
    SPARSE,
    /** Columns 0 and 1 count shows and clicks, for the cvm op. */
    CTR
  }

  /**
   * Which rows are dropped at the end of each epoch.
   *
   * @param afterUnseenEpochs drop a row that has had no update for more epochs than this
   * @param belowScore drop a row whose show and click score is lower
   * @param decay what the show and click counts are first multiplied by
   */
  public record Eviction(OptionalInt afterUnseenEpochs, double belowScore, double decay) {}
}
