package scull.serialization.tables;

import com.google.common.collect.ImmutableList;
import java.util.Collections;

/**
 * One table as a description states it, which may be wrong.
 *
 * @param rule for a dense table, such as {@code sum}
 * @param size for a dense table, its number of values
 * @param slice for a dense table, the values that each server holds
 * @param width the values of a row; 1 for a sound dense table
 * @param rowRules for a sparse table, the rule of a row's first weight and that of the others;
 *     empty if one is unknown
 */
public record DescribedTable(
    long id,
    Kind kind,
    String name,
    String rule,
    long size,
    long slice,
    long width,
    long shards,
    boolean countsShows,
    long embedxThreshold,
    ImmutableList<ServerTable.RowRule> rowRules,
    boolean startsAsZeros) {
  /** Whether every weight of a row is the negated sum of its pushes, once the row is whole. */
  public boolean onlySubtracts() {
    return startsAsZeros && rowRules.equals(Collections.nCopies(2, new ServerTable.RowRule.Sgd(1)));
  }

  /** A table class with an accessor that suits it. */
  public enum Kind {
    SPARSE,
    GEO,
    DENSE,
    OTHER
  }
}
