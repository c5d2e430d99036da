package scull.ir.shape;

import java.util.Optional;
import scull.ir.Op;
import scull.ir.Value;
import scull.ir.op.OpTraits;

/** A product of two matrices, or of two equally large stacks of them, under any of its names. */
public record MatrixProduct(boolean turnsX, boolean turnsY, Shape result) {
  public static final String TYPE = "matmul_v2";

  /** Whether this is a product, or its gradient op. */
  public static boolean covers(Op op) {
    return switch (OpTraits.forwardType(op).orElse(op.type())) {
      case TYPE, "matmul", "mul", "bmm" -> true;
      default -> false;
    };
  }

  public static Optional<MatrixProduct> of(Op op, Shape x, Shape y) {
    int rank = x.rank();
    if (!covers(op) || rank < 2 || y.rank() != rank || op.flag("use_mkldnn")) {
      return Optional.empty();
    }
    String type = OpTraits.forwardType(op).orElse(op.type());
    boolean isOld = type.equals("matmul");
    boolean turnsX = isOld ? op.flag("transpose_X") : type.equals(TYPE) && op.flag("trans_x");
    boolean turnsY = isOld ? op.flag("transpose_Y") : type.equals(TYPE) && op.flag("trans_y");
    boolean isPlain =
        type.equals("mul")
            ? rank == 2
                && op.integer("x_num_col_dims", 1) == 1
                && op.integer("y_num_col_dims", 1) == 1
            : op.number("alpha", 1) == 1;
    long columns = y.extent(turnsY ? rank - 2 : rank - 1);
    return isPlain
            && columns > 0
            && x.extents().subList(0, rank - 2).equals(y.extents().subList(0, rank - 2))
            && x.extent(turnsX ? rank - 2 : rank - 1) == y.extent(turnsY ? rank - 1 : rank - 2)
        ? Optional.of(
            new MatrixProduct(
                turnsX,
                turnsY,
                x.with(rank - 2, x.extent(turnsX ? rank - 1 : rank - 2)).with(rank - 1, columns)))
        : Optional.empty();
  }

  /** The product or its gradient op in its usual spelling, with no slots. */
  public Op op(boolean isGradient) {
    return Op.of(isGradient ? TYPE + "_grad" : TYPE)
        .with("trans_x", Value.of(turnsX))
        .with("trans_y", Value.of(turnsY));
  }
}
