package scull.serialization.checkpoint;

import java.util.Arrays;

/**
 * The columns of a line in a shard: the key; its slot, unseen time and delta score; its show and
 * click counts; the first weight, with its optimizer state; the other weights, with theirs. A row
 * that has not earned the other weights ends before them.
 *
 * @param countsShows whether a lookup gives the two counts as its first columns
 * @param states how many parts of a trainer's optimizer end the line, each as wide as the weights
 */
public record RowLayout(int width, boolean countsShows, Rule rule, int states) {
  private static final int FIRST_WEIGHT = 6;

  public RowLayout(int width, boolean countsShows, Rule rule) {
    this(width, countsShows, rule, 0);
  }

  /** How the servers update rows, which decides how much state they keep. */
  public enum Rule {
    SGD(0, 0),
    ADAGRAD(1, 0),
    ADAM(2, 2);

    private final int perWeight;
    private final int shared;

    Rule(int perWeight, int shared) {
      this.perWeight = perWeight;
      this.shared = shared;
    }

    private int stateOf(int weights) {
      return perWeight * weights + shared;
    }
  }

  /**
   * How many of a row's columns come before Paddle's "embedx": the first weight, and any counts.
   */
  public static int leadingColumns(boolean countsShows) {
    return countsShows ? 3 : 1;
  }

  /** How many values a server keeps for a row: its statistics, its weights and their state. */
  public long storedValues() {
    return (long) shortLine() - 1 + others() + rule.stateOf(others());
  }

  /** How many values a push carries for a row: a slot number, two counts and the gradient. */
  public long pushedValues() {
    return 4L + others();
  }

  /** For each column of the longest line, its place in the row, or -1 if a lookup leaves it out. */
  int[] places() {
    int[] places = new int[longLine()];
    Arrays.fill(places, -1);
    for (int place = 0; place < width; place++) {
      places[
              place < leading()
                  ? FIRST_WEIGHT + 1 - leading() + place
                  : shortLine() + place - leading()] =
          place;
    }
    return places;
  }

  boolean allows(int columns) {
    return columns == shortLine() || columns == longLine();
  }

  private int longLine() {
    return shortLine() + others() + rule.stateOf(others()) + states * width;
  }

  private int shortLine() {
    return FIRST_WEIGHT + 1 + rule.stateOf(1);
  }

  private int leading() {
    return leadingColumns(countsShows);
  }

  private int others() {
    return Math.max(0, width - leading());
  }
}
