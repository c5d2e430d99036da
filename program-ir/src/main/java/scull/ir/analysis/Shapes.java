package scull.ir.analysis;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import com.google.common.math.LongMath;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Level;

/** Finds shapes that no tensor can have. */
final class Shapes {
  static final DiagnosticType IMPOSSIBLE =
      DiagnosticType.error(
          "bad-shape",
          "%s has the shape %s, %s",
          "correct the sizes where the model is built; only -1 stands for an unknown extent");

  /** Their attribute says what to allocate. In a reshape, it may hold other codes. */
  private static final ImmutableSet<String> ALLOCATING =
      ImmutableSet.of(
          "fill_constant",
          "uniform_random",
          "gaussian_random",
          "truncated_gaussian_random",
          "assign_value");

  /** The bytes of so many of the widest elements still fit in 63 bits. */
  private static final long MOST_ELEMENTS = Long.MAX_VALUE / 16;

  private Shapes() {}

  /** A temporary gets only a warning, since Paddle works its shape out anew in each step. */
  static List<Diagnostic> check(Program program) {
    List<Diagnostic> faults = new ArrayList<>();
    for (Block block : program.blocks()) {
      for (Var var : block.vars()) {
        for (TensorType tensor : var.type().tensors()) {
          String flaw = flaw(tensor.shape());
          if (flaw != null) {
            boolean given = var.persistable() || var.is(Var.Flag.FEED);
            faults.add(
                IMPOSSIBLE
                    .with('"' + var.name() + '"', tensor.shape(), flaw)
                    .withLevel(given ? Level.ERROR : Level.WARNING));
          }
        }
      }
      for (int index = 0; index < block.ops().size(); index++) {
        Op op = block.ops().get(index);
        if (ALLOCATING.contains(op.type())) {
          List<Long> shape = op.attribute("shape").map(Value::asLongs).orElse(ImmutableList.of());
          String flaw = flaw(shape);
          if (flaw != null) {
            faults.add(IMPOSSIBLE.with("the result of " + op.type(), shape, flaw).at(index, op));
          }
        }
      }
    }
    return faults;
  }

  private static @Nullable String flaw(List<Long> shape) {
    long elements = 1;
    for (int axis = 0; axis < shape.size(); axis++) {
      long extent = shape.get(axis);
      if (extent < TensorType.UNKNOWN) {
        return "in which an extent is negative";
      }
      elements = LongMath.saturatedMultiply(elements, Math.max(1, extent));
    }
    return elements > MOST_ELEMENTS ? "whose size overflows" : null;
  }
}
