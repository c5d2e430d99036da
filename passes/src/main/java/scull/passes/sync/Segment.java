package scull.passes.sync;

import java.util.Locale;
import scull.ir.Op;

/**
 * A part of a sync step. The launcher runs them in this order, and meets the other trainers
 * between.
 */
public enum Segment {
  /** The forward and backward pass, on the trainer's own batch. */
  COMPUTE,
  /** The optimizers, on the combined gradients. Every trainer runs it, with or without a batch. */
  UPDATE,
  /** The sparse pushes, which must wait until every trainer has pulled. */
  PUSH;

  /** The attribute that names an op's segment. */
  public static final String ATTRIBUTE = "scull_segment";

  public String label() {
    return name().toLowerCase(Locale.ROOT);
  }

  public boolean holds(Op op) {
    return op.text(ATTRIBUTE).equals(label());
  }
}
