package scull.ir.analysis;

import com.google.common.math.LongMath;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Level;
import scull.ir.op.OpTraits;

/** Finds shapes that no tensor can have. */
final class Shapes {
  static final DiagnosticType IMPOSSIBLE =
      DiagnosticType.error(
          "bad-shape",
          "%s has the shape %s, %s",
          "correct the sizes where the model is built; only -1 stands for an unknown extent");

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
        if (OpTraits.has(op, OpTraits.Trait.ALLOCATES)) {
          List<Long> shape = op.integers("shape");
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
    return elements > TensorType.MOST_ELEMENTS ? "whose size overflows" : null;
  }
}
