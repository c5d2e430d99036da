package scull.ir.op;

import java.util.List;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Value;

/** The plain ops that passes write and look for. They have no role until one is given. */
public final class BasicOps {
  private static final String SUM = "sum";

  private BasicOps() {}

  public static Op sum(List<String> terms, String total) {
    return Op.of(SUM).withInput(Slots.X, terms).withOutput(Slots.OUT, total);
  }

  public static boolean isSum(Op op) {
    return op.type().equals(SUM);
  }

  public static boolean clips(Op op) {
    return op.type().equals("clip") || op.type().equals("clip_by_norm");
  }

  /** The variable whose {@code error_clip} this is. Under {@code minimize}, the op has no role. */
  public static Optional<String> errorClipped(Op op) {
    return op.firstInput(Slots.X)
        .filter(unused -> clips(op) && !op.role().isUpdate())
        .flatMap(Slots::differentiated);
  }

  /** The outputs that are an input under another name, and that the op leaves as they are. */
  public static List<String> aliases(Op op) {
    return op.type().equals("hierarchical_sigmoid") ? op.output("W_Out") : List.of();
  }

  public static Op copy(String x, String result) {
    return Op.of("assign").withInput(Slots.X, x).withOutput(Slots.OUT, result);
  }

  public static Op cast(String x, DataType from, DataType to, String result) {
    return Op.of("cast")
        .withInput(Slots.X, x)
        .withOutput(Slots.OUT, result)
        .with("in_dtype", Value.of(from.code()))
        .with("out_dtype", Value.of(to.code()));
  }

  /** Joins tensors along their first extent. */
  public static Op concat(List<String> parts, String result) {
    return Op.of("concat")
        .withInput(Slots.X, parts)
        .withOutput(Slots.OUT, result)
        .with("axis", Value.of(0));
  }

  /** The rows from {@code first} up to {@code end}, which is left out. */
  public static Op rows(String x, long first, long end, String result) {
    return Op.of("slice")
        .withInput("Input", x)
        .withOutput(Slots.OUT, result)
        .with("axes", Value.ints(List.of(0)))
        .with("starts", Value.ints(List.of(Math.toIntExact(first))))
        .with("ends", Value.ints(List.of(Math.toIntExact(end))));
  }
}
