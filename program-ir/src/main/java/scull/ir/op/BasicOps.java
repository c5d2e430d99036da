package scull.ir.op;

import java.util.List;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Value;

/** The plain ops that passes write and look for. They have no role until one is given. */
public final class BasicOps {
  public static final String SHARE = "share_data";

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

  /** Whether the result is the one input, unchanged. */
  public static boolean isCopy(Op op) {
    return (op.type().equals("assign")
            || (op.type().equals("scale")
                && op.number("scale", 1) == 1
                && op.number("bias", 0) == 0))
        && op.inputNames().size() == 1
        && op.input(Slots.X).size() == 1;
  }

  /** Gives the result the memory of {@code x}, but not its sequences. */
  public static Op share(String x, String result) {
    return Op.of(SHARE).withInput(Slots.X, x).withOutput(Slots.OUT, result);
  }

  /** The axes along which a reduction, a softmax or a concat works. */
  public static List<Long> axes(Op op) {
    return op.type().startsWith("reduce_")
        ? op.integers("dim")
        : List.of(op.integer("axis", op.type().startsWith("softmax") ? -1 : 0));
  }

  /** Such an op, for tensors with so many more leading axes. Axes that count from the end stay. */
  public static Op withAxesMoved(Op op, int by) {
    List<Long> moved = axes(op).stream().map(axis -> axis < 0 ? axis : axis + by).toList();
    if (moved.equals(axes(op))) {
      return op;
    }
    List<Integer> narrow = moved.stream().map(Long::intValue).toList();
    if (!op.type().startsWith("reduce_")) {
      return op.with("axis", Value.of(narrow.get(0)));
    }
    boolean isWide = op.attribute("dim").orElseThrow() instanceof Value.Int64s;
    return op.with("dim", isWide ? Value.longs(moved) : Value.ints(narrow));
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
    return slice(x, 0, first, end, result);
  }

  /** Likewise. */
  public static Op columns(String x, long first, long end, String result) {
    return slice(x, 1, first, end, result);
  }

  private static Op slice(String x, int axis, long first, long end, String result) {
    return Op.of("slice")
        .withInput("Input", x)
        .withOutput(Slots.OUT, result)
        .with("axes", Value.ints(List.of(axis)))
        .with("starts", Value.ints(List.of(Math.toIntExact(first))))
        .with("ends", Value.ints(List.of(Math.toIntExact(end))));
  }
}
