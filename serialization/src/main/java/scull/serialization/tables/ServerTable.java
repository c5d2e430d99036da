package scull.serialization.tables;

/** One table of Paddle's servers. */
public sealed interface ServerTable {
  int id();

  /**
   * Rows by key, which the servers update from pushed gradients.
   *
   * @param countsShows whether columns 0 and 1 of a row are its show and click counts
   * @param embedxThreshold the score from which a row has more than its first weight
   */
  record Sparse(
      int id,
      String name,
      int width,
      int shards,
      boolean countsShows,
      RowRule rule,
      double initialRange,
      int embedxThreshold,
      Scoring scoring)
      implements ServerTable {}

  /** Rows by index, to which the servers add the trainers' changes. */
  record Geo(int id, String name, long rows, int width, int trainers) implements ServerTable {}

  /** A vector, to which the servers add what is sent. A summary first decays a little. */
  record Dense(int id, String name, long size, boolean summary) implements ServerTable {}

  /** How a gradient changes a row. */
  sealed interface RowRule {
    record Sgd(double rate) implements RowRule {}

    record Adagrad(double rate, double initialSquares) implements RowRule {}

    record Adam(double rate, double beta1, double beta2, double epsilon) implements RowRule {}
  }

  /**
   * How shows and clicks add up to a row's score, and which rows a shrink drops.
   *
   * @param unclicked the score of a show without a click
   */
  record Scoring(
      double unclicked, double clicked, double decay, double dropBelow, double dropAfterUnseen) {}
}
