package scull.serialization.trainer;

import com.google.common.collect.ImmutableList;
import scull.ir.Api;

/** The server tables that a worker is told about. */
@Api
public sealed interface Tables {
  /** The dense tables that the pulling thread keeps fresh. */
  ImmutableList<Dense> dense();

  /**
   * @param values in table order
   * @param gradients empty for a table that the program only reads
   */
  record Dense(int id, ImmutableList<String> values, ImmutableList<String> gradients) {}

  /**
   * @param rowWidth the accessor's {@code fea_dim}, which counts any show and click columns
   * @param gradients empty for a table that the program only reads
   */
  record Sparse(
      int id,
      int rowWidth,
      ImmutableList<String> keys,
      ImmutableList<String> values,
      ImmutableList<String> gradients) {}

  /** For a program whose own ops do everything but pull the dense weights. */
  record Pulled(ImmutableList<Dense> dense) implements Tables {}

  /** Every table with its variables, as a worker needs them to pull and push by itself. */
  record Declared(ImmutableList<Dense> dense, ImmutableList<Sparse> sparse) implements Tables {}
}
