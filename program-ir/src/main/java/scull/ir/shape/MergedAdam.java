package scull.ir.shape;

import com.google.common.collect.ImmutableList;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Optimizer;

/** Paddle's op for the Adam updates of several weights, and what it lacks of {@code adam}. */
public final class MergedAdam {
  public static final String TYPE = "merged_adam";

  private static final ImmutableList<String> UPDATED =
      ImmutableList.of("Param", "Moment1", "Moment2", "Beta1Pow", "Beta2Pow");
  private static final ImmutableList<String> VARIANTS =
      ImmutableList.of("amsgrad", "multi_precision", "use_global_beta_pow");

  private MergedAdam() {}

  /** Whether it does for this op's weight what this op does. */
  public static boolean takes(Op op, Dataflow flow) {
    if (!op.type().equals("adam")
        || Optimizer.of(op).isEmpty()
        || op.input(Optimizer.RATE).size() != 1
        || op.inputNames().size() != UPDATED.size() + 2
        || op.outputNames().size() != UPDATED.size()) {
      return false;
    }
    for (String variant : VARIANTS) {
      if (op.flag(variant)) {
        return false;
      }
    }
    for (String slot : UPDATED) {
      if (op.input(slot).size() != 1 || !op.input(slot).equals(op.output(slot + "Out"))) {
        return false;
      }
    }
    for (String name : op.distinctInputs()) {
      if (SparseValues.of(flow.program()).contains(name)
          || flow.tensor(name).filter(type -> type.dataType() == DataType.FLOAT32).isEmpty()) {
        return false;
      }
    }
    return true;
  }
}
