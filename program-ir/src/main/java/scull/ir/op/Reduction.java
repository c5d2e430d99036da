package scull.ir.op;

import java.util.List;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.Value;

/** A view of a {@code reduce_*} op, or of its gradient op, which repeats its attributes. */
public record Reduction(Op op) {
  private static final String AXES = "dim";
  private static final String ALL = "reduce_all";
  private static final String KEEPS_AXES = "keep_dim";

  public static Optional<Reduction> of(Op op) {
    return op.type().startsWith("reduce_") ? Optional.of(new Reduction(op)) : Optional.empty();
  }

  /** Empty for all axes, and where a variable gives them. A negative one counts from the end. */
  public List<Long> axes() {
    return op.integers(AXES);
  }

  public boolean statesConstantAxes() {
    return op.attribute(AXES)
        .filter(axes -> !(axes instanceof Value.VarRef || axes instanceof Value.VarRefs))
        .isPresent();
  }

  /** Whether its flag says so, which is the only way that Paddle 1 knows. */
  public boolean isMarkedAsOverAll() {
    return op.flag(ALL);
  }

  public boolean isOverAll() {
    return isMarkedAsOverAll() || axes().isEmpty();
  }

  public boolean keepsAxes() {
    return op.flag(KEEPS_AXES);
  }

  public Op markedAsOverAll() {
    return op.with(AXES, Value.ints(List.of(0))).with(ALL, Value.of(true));
  }

  public Op droppingAxes() {
    return op.with(KEEPS_AXES, Value.of(false));
  }
}
