package scull.plan.model;

import java.util.OptionalLong;
import scull.ir.TensorType;

/**
 * One slot of the data.
 *
 * @param limit ids must be below this, or a lookup would fail
 * @param rows made-up ids stay below this, though real ones need not
 */
public record Feed(String name, TensorType type, OptionalLong limit, OptionalLong rows) {}
