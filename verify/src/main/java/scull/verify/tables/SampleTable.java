package scull.verify.tables;

import static scull.plan.facts.RowFormat.HEADER_KEY;
import static scull.plan.facts.RowFormat.SKIPPED_KEY;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import scull.ir.op.OptimizerState;
import scull.plan.facts.RowFormat;
import scull.plan.facts.RowFormat.CatchUp;
import scull.verify.symbolic.Matrix;

/**
 * A few rows in a {@link RowFormat}, on a model of servers that only add. There are unknown keys,
 * rows of changes and rows of whole values, with gradients of many sizes behind their state.
 */
final class SampleTable {
  static final Matrix KEYS =
      Matrix.ofRows(
          10,
          1,
          row -> new double[] {row == 0 ? (double) SKIPPED_KEY : 7919.0 * row * row - 40_000});

  /** How many steps the samples have behind them. */
  static final int STEPS = 3;

  private static final double SEED = 4242;
  private static final List<Double> SIZES = List.of(1.0, 1e-3, 1e-7, 3e-9, 1e-10);

  private final RowFormat format;
  private final int width;
  private final double average;
  private final int counts;
  private final Map<Double, double[]> rows = new HashMap<>();

  /**
   * @param average how large an average gradient may be, beside the root of its average square
   */
  SampleTable(RowFormat format, int width, double average) {
    this.average = average;
    this.format = format;
    this.width = width;
    this.counts = format.counting().storedColumns();
    rows.put((double) HEADER_KEY, row(SEED, 0, (part, column) -> shareOfStart(part)));
    // The first three keys after the skipped one have no mark. A filter has counted two of them.
    for (int index = 2; index < 4 && format.counting().leastShows() > 0; index++) {
      double[] waiting = new double[(int) format.storedWidth(width)];
      waiting[0] = Math.max(0, format.counting().leastShows() - index + 1);
      rows.put(KEYS.at(index, 0), waiting);
    }
    for (int index = 4; index < KEYS.rows(); index++) {
      int sample = index;
      rows.put(
          KEYS.at(index, 0),
          row(
              index % 3 == 0 ? -1 : index % 3,
              index % STEPS,
              (part, column) -> sample(sample, part, column)));
    }
  }

  private double[] row(double mark, double last, Matrix.Cells values) {
    int first = format.leadingColumns();
    return IntStream.range(-counts, (int) format.storedWidth(width) - counts)
        .mapToDouble(
            at ->
                at < 0
                    ? last + 5 - at * at
                    : at == 0
                        ? mark
                        : at < first ? last : values.at((at - first) / width, (at - first) % width))
        .toArray();
  }

  /** Squares are large enough for the averages beside them, as training leaves them. */
  private double sample(int index, int part, int column) {
    double share = 0.75 + 0.25 * Math.sin(index * 31 + part * 17 + column * 5);
    double size = SIZES.get(index % SIZES.size());
    if (part == 0) {
      return 0.1 * (share - 0.8);
    }
    String slot = format.state().get(part - 1).slot();
    return slot.equals(OptimizerState.FIRST_MOMENT) || slot.equals(OptimizerState.MEAN_GRADIENT)
        ? (column % 2 == 0 ? average : -average) * size * share
        : size * size * share;
  }

  /** Only a catch-up lets decay reach the rows that nothing has trained. */
  private double shareOfStart(int part) {
    boolean decayed = format.catchUp() != CatchUp.NONE;
    if (part == 0) {
      return decayed ? 0.8 : 1;
    }
    return decayed && format.state().get(part - 1).slot().equals(OptimizerState.VELOCITY) ? 0.2 : 0;
  }

  boolean has(double key) {
    return rows.containsKey(key);
  }

  private double[] stored(double key) {
    return rows.getOrDefault(key, new double[(int) format.storedWidth(width)]);
  }

  Matrix pull(Matrix keys) {
    return Matrix.ofRows(
        keys.rows(), (int) format.storedWidth(width), row -> stored(keys.at(row, 0)));
  }

  /** Servers add counts and subtract all else, of which a row without a mark gets only that. */
  void push(double key, double[] values) {
    if (key != (double) SKIPPED_KEY) {
      double[] row = stored(key);
      IntStream.range(0, mark(key) != 0 ? row.length : counts + 1)
          .forEach(at -> row[at] += at < counts ? values[at] : -values[at]);
      rows.put(key, row);
    }
  }

  double mark(double key) {
    return stored(key)[counts];
  }

  /** Its shows and clicks, if they travel. */
  double[] counts(double key) {
    return Arrays.copyOf(stored(key), counts);
  }

  int lastStep(double key) {
    return format.catchUp() == CatchUp.NONE ? 0 : (int) stored(key)[counts + 1];
  }

  /** A row for the weights and for each state, as the key's last update left them. */
  Matrix values(double key) {
    double[] row =
        Arrays.copyOfRange(stored(key), counts + format.leadingColumns(), stored(key).length);
    return new Matrix(
        1 + format.state().size(),
        width,
        (part, column) ->
            row[part * width + column]
                + (mark(key) < 0
                    ? 0
                    : (part == 0 ? 0 : format.state().get(part - 1).initial())
                        + shareOfStart(part)
                            * format.start().value((long) key, (long) SEED, column)));
  }

  /** Whether two rows agree as closely as floats can, where the largest value sets the scale. */
  static boolean agree(double[] wanted, double[] found, double[] alsoAsLarge) {
    double scale =
        Math.max(
            Arrays.stream(wanted).map(Math::abs).max().orElse(0),
            Arrays.stream(alsoAsLarge).map(Math::abs).max().orElse(0));
    return wanted.length == found.length
        && IntStream.range(0, wanted.length)
            .allMatch(at -> Math.abs(wanted[at] - found[at]) <= 2e-5 * scale);
  }
}
