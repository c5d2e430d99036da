package scull.plan.spec;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.util.Optional;

/**
 * How the cells of a CSV or Parquet file become one feed's values. The launcher applies it.
 *
 * @param from the columns whose values follow each other in a sample
 * @param split what separates the items of a cell that holds a list
 * @param missing the text that stands in for an empty cell
 * @param map the number for each text, under {@link Encode#MAP}
 * @param buckets how many to learn, unless there are {@code boundaries}
 * @param minCount how often a text must occur to enter a vocabulary
 * @param size what ids stay below, where no table says so
 * @param shared the name under which several feeds give equal texts equal ids
 * @param pad what fills up a list that is too short
 * @param cut where a list that is too long loses items
 */
public record ColumnSpec(
    ImmutableList<String> from,
    Optional<Encode> encode,
    Optional<String> split,
    ImmutableList<Transform> transform,
    Optional<String> missing,
    ImmutableMap<String, Long> map,
    Optional<Long> buckets,
    ImmutableList<Double> boundaries,
    Optional<Long> minCount,
    Optional<Long> size,
    Optional<String> shared,
    Optional<Long> pad,
    Optional<Cut> cut) {
  /** How a value becomes an id. */
  public enum Encode {
    HASH,
    VOCABULARY,
    BUCKETS,
    MAP
  }

  /** What is done to a number. */
  public enum Transform {
    LOG1P,
    SYMLOG,
    STANDARDIZE
  }

  /** An end of a list. */
  public enum Cut {
    START,
    END
  }

  public boolean encodes(Encode kind) {
    return encode.equals(Optional.of(kind));
  }
}
