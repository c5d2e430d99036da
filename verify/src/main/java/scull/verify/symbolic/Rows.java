package scull.verify.symbolic;

import java.util.ArrayList;
import java.util.List;

/** A run of rows. */
public record Rows(long first, long count) {
  /** One run after another, from row 0. */
  public static List<Rows> ofSections(List<Long> sections) {
    List<Rows> runs = new ArrayList<>();
    long first = 0;
    for (long count : sections) {
      runs.add(new Rows(first, count));
      first += count;
    }
    return runs;
  }

  @Override
  public String toString() {
    return "rows " + first + " to " + (first + count - 1);
  }
}
