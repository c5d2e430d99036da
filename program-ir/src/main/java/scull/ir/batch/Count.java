package scull.ir.batch;

import org.jspecify.annotations.Nullable;

/**
 * A number of things, each of which belongs to one sample. So the count of a whole batch is the sum
 * of the counts of its parts.
 *
 * @param even whether every sample has equally many
 * @param ordered whether they stand sample by sample
 * @param sequences if they are the steps of sequences, the axis that has one entry for each of
 *     those
 */
record Count(Object identity, boolean even, boolean ordered, @Nullable Extent sequences) {
  static final Count SAMPLES = new Count("samples", true, true, null);

  /**
   * The rows of a reshape to {@code [128, -1]}, in a model that declares no batch size. They prove
   * to be the samples only when an op pairs them with an axis that holds those.
   */
  record Presumed(Size rows) {}

  /** What the named mask leaves, which may be nothing. */
  record Selected(String mask) {}

  static Count presumed(Size rows) {
    return new Count(new Presumed(rows), false, true, null);
  }

  static Count steps(Object identity, Extent sequences) {
    return new Count(identity, false, true, sequences);
  }
}
