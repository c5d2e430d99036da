package scull.ir.batch;

import com.google.common.collect.ImmutableMap;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.op.OpTraits;
import scull.ir.op.Slots;

/**
 * The ops that work on what a mask leaves. It may leave nothing of one trainer's batch, though not
 * of the combined batch, and many of Paddle's kernels refuse an empty tensor.
 *
 * @param byOutput by each output of such an op
 */
public record Guards(ImmutableMap<String, Guard> byOutput) {
  /** An op's type, and an input without whose elements its results are empty, or zero. */
  public record Guard(String type, String input) {}

  /** That input, for such an op or its gradient op, in any program that has kept their names. */
  public Optional<String> of(Op op) {
    Optional<String> differentiated = OpTraits.forwardType(op);
    return (differentiated.isPresent()
            ? op.inputNames().stream().flatMap(name -> Slots.differentiated(name).stream())
            : op.outputNames().stream())
        .flatMap(name -> Optional.ofNullable(byOutput.get(name)).stream())
        .filter(guard -> guard.type().equals(differentiated.orElse(op.type())))
        .map(Guard::input)
        .findFirst();
  }
}
