package scull.ir.op;

import static com.google.common.collect.ImmutableList.toImmutableList;

import scull.ir.Op;
import scull.ir.Value;

/**
 * The mark of an op that does the work of several. Paddle takes no notice of it. It tells the
 * checker to take the op apart, and promises nothing.
 */
public final class Batched {
  public static final String ATTRIBUTE = "scull_batched";

  private Batched() {}

  public static Op mark(Op op) {
    return op.with(ATTRIBUTE, Value.of(true));
  }

  public static Op unmark(Op op) {
    return is(op)
        ? new Op(
            op.type(),
            op.inputs(),
            op.outputs(),
            op.attributes().stream()
                .filter(attribute -> !attribute.name().equals(ATTRIBUTE))
                .collect(toImmutableList()),
            op.isTarget(),
            op.residue())
        : op;
  }

  public static boolean is(Op op) {
    return op.flag(ATTRIBUTE);
  }
}
