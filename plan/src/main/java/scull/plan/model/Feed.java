package scull.plan.model;

import java.util.OptionalLong;
import scull.ir.TensorType;

/**
 * One slot of the data.
 *
 * @param limit ids must be below this, or a lookup would fail
 * @param rows made-up ids stay below this, though real ones need not
 */
public record Feed(String name, TensorType type, OptionalLong limit, OptionalLong rows) {
  /** Every table has a fixed number of rows on the classic runtime, so there they limit the ids. */
  public OptionalLong classicLimit() {
    return limit.isPresent() ? limit : rows;
  }
}
