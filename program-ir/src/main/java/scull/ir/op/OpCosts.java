package scull.ir.op;

import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.Var;

/** Estimates the arithmetic of a forward op. A multiplication and an addition count as two. */
public final class OpCosts {
  /** What is known, or assumed, of a variable's size. */
  public interface Sizes {
    double elements(String name);

    /** A negative axis counts from the end. An axis that the variable lacks has extent 1. */
    double extent(String name, int axis);
  }

  private OpCosts() {}

  /** An unlisted op is taken to touch each element of its largest operand once. */
  public static double flops(Op op, Sizes sizes) {
    double result = op.outputNames().stream().mapToDouble(sizes::elements).max().orElse(0);
    String x = op.firstInput(Slots.X).or(() -> op.firstInput("Input")).orElse(Var.EMPTY);
    String y = op.firstInput(Slots.Y).or(() -> op.firstInput("Filter")).orElse(Var.EMPTY);
    return switch (op.type()) {
      case "matmul", "matmul_v2", "bmm" ->
          2 * result * sizes.extent(x, op.flag("trans_x") || op.flag("transpose_X") ? -2 : -1);
      case "mul", "addmm", "sequence_conv" -> 2 * result * sizes.extent(y, 0);
      case "conv2d", "conv3d", "depthwise_conv2d" ->
          2 * result * sizes.elements(y) / sizes.extent(y, 0);
      case "conv2d_transpose" -> 2 * sizes.elements(x) * sizes.elements(y) / sizes.extent(y, 0);
      case "rnn", "lstm", "gru", "bilinear_tensor_product" ->
          2
              * sizes.elements(x)
              / sizes.extent(x, -1)
              * Stream.of("Weight", "WeightList")
                  .flatMap(slot -> op.input(slot).stream())
                  .mapToDouble(sizes::elements)
                  .sum();
      case "lookup_table", "lookup_table_v2", "gather", "gather_nd", "slice", "shape" -> result;
      case "auc" -> sizes.elements(op.firstInput("Predict").orElse(Var.EMPTY));
      default ->
          Math.max(result, op.inputNames().stream().mapToDouble(sizes::elements).max().orElse(0));
    };
  }
}
