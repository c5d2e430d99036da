package scull.ir.shape;

import java.util.List;
import scull.ir.Op;
import scull.ir.op.Lookup;
import scull.ir.op.OpTraits;
import scull.ir.op.Slots;

/** Which ops give as many rows as they are given. */
final class RowKeeping {
  private RowKeeping() {}

  /** Whether a result of that rank has as many rows as this input. */
  static boolean keeps(Op op, String input, int inputRank, int rank) {
    if (OpTraits.has(op, OpTraits.Trait.MAPS) || Broadcast.covers(op)) {
      return inputRank == rank;
    }
    if (!op.referringAttributes().isEmpty()) {
      return false;
    }
    return switch (op.type()) {
      case "batch_norm",
          "cast",
          "cvm",
          "data_norm",
          "dropout",
          "elementwise_pow",
          "equal",
          "fill_any_like",
          "fill_zeros_like",
          "greater_equal",
          "greater_than",
          "layer_norm",
          "less_equal",
          "less_than",
          "log_loss",
          "log_softmax",
          "not_equal",
          "prelu",
          "sigmoid_cross_entropy_with_logits",
          "softmax",
          "sum",
          "where" ->
          inputRank == rank;
      case "conv2d", "pool2d" -> !op.input("Filter").contains(input);
      case "lookup_table", "lookup_table_v2", "one_hot_v2" -> true;
      case "dot" -> inputRank == 2;
      case "mul" -> !op.input(Slots.Y).contains(input);
      case "matmul", "matmul_v2", "bmm" ->
          inputRank >= rank
              && (inputRank > 2
                  || (inputRank == 2
                      && !op.input(Slots.Y).contains(input)
                      && !op.flag("trans_x")
                      && !op.flag("transpose_X")));
      case "concat", "split", "unbind", "unstack" ->
          op.input("AxisTensor").isEmpty() && isInner(op.integer("axis", 0), inputRank);
      case "stack" -> isInner(op.integer("axis", 0), rank);
      case "reduce_max", "reduce_mean", "reduce_min", "reduce_prod", "reduce_sum" ->
          !op.flag("reduce_all") && areInner(op.integers("dim"), inputRank);
      case "squeeze2" -> op.inputNames().size() == 1 && areInner(op.integers("axes"), inputRank);
      case "unsqueeze2" ->
          op.inputNames().size() == 1 && areInner(op.integers("axes"), inputRank + 1);
      case "flatten_contiguous_range" -> isInner(op.integer("start_axis", 1), inputRank);
      case "reshape2" -> op.inputNames().size() == 1 && op.integers("shape").indexOf(0L) == 0;
      case "transpose2" -> op.integers("axis").indexOf(0L) == 0;
      case "slice", "strided_slice" -> op.inputNames().size() == 1 && takesAllRows(op);
      default -> false;
    };
  }

  /** Whether a result has the sequences of the inputs that have any. */
  static boolean keepsSequences(Op op) {
    return OpTraits.has(op, OpTraits.Trait.MAPS)
        || Broadcast.covers(op)
        || Lookup.forward(op).isPresent()
        || Reshapes.isReshape(op)
        || MatrixProduct.covers(op)
        || List.of("cast", "cvm", "dropout", "sequence_conv", "sequence_softmax")
            .contains(op.type());
  }

  private static boolean takesAllRows(Op op) {
    List<Long> axes = op.integers("axes");
    int at = axes.indexOf(0L);
    return axes.stream().allMatch(axis -> axis >= 0)
        && (at < 0
            || (op.type().equals("slice")
                && at < Math.min(op.integers("starts").size(), op.integers("ends").size())
                && op.integers("starts").get(at) == 0
                && op.integers("ends").get(at) >= Integer.MAX_VALUE));
  }

  private static boolean areInner(List<Long> axes, int rank) {
    return !axes.isEmpty() && axes.stream().allMatch(axis -> isInner(axis, rank));
  }

  private static boolean isInner(long axis, int rank) {
    return axis != 0 && axis != -rank;
  }
}
