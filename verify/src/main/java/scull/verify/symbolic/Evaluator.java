package scull.verify.symbolic;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.DoubleBinaryOperator;
import java.util.function.Function;
import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.op.RowStart;
import scull.ir.op.Slots;

/**
 * Computes terms on sample values. It is for arithmetic that has no counterpart in the input, and
 * that can be judged only by its results.
 */
public final class Evaluator {
  /** A term has an op, a shape or a source that cannot be computed here. */
  public static final class UnknownTermException extends RuntimeException {
    private static final long serialVersionUID = 1;

    UnknownTermException(Term term) {
      super(Divergence.describe(term));
    }
  }

  private static final int DEEPEST = 500;
  private static final long MOST_VALUES = 1 << 24;

  private final Function<Term, Optional<Matrix>> samples;
  private final Map<Term, Matrix> known = new HashMap<>();
  private int depth;

  /**
   * @param samples the values of the terms at which computing stops
   */
  public Evaluator(Function<Term, Optional<Matrix>> samples) {
    this.samples = samples;
  }

  public Matrix of(Term term) {
    Matrix value = known.get(term);
    if (value == null) {
      require(term, ++depth < DEEPEST);
      value = samples.apply(term).orElseGet(() -> compute(term));
      depth--;
      known.put(term, value);
    }
    return value;
  }

  private Matrix compute(Term term) {
    Op op = term.op();
    require(term, term.is(op.type(), Slots.OUT));
    return switch (op.type()) {
      case "fill_constant", "fill_constant_batch_size_like" -> filled(term);
      case "elementwise_add" -> binary(term, (x, y) -> x + y);
      case "elementwise_sub" -> binary(term, (x, y) -> x - y);
      case "elementwise_mul" -> binary(term, (x, y) -> x * y);
      case "elementwise_div" -> binary(term, (x, y) -> x / y);
      case "elementwise_mod" -> binary(term, (x, y) -> x - y * Math.floor(x / y));
      case "elementwise_max" -> binary(term, Math::max);
      case "equal" -> binary(term, (x, y) -> x == y ? 1 : 0);
      case "greater_equal" -> binary(term, (x, y) -> x >= y ? 1 : 0);
      case "sqrt" -> only(term).map(Math::sqrt);
      case "cos" -> only(term).map(Math::cos);
      case "erfinv" -> only(term).map(RowStart::inverseErf);
      case "scale" -> {
        require(term, op.flag("bias_after_scale"));
        yield only(term).map(x -> x * op.number("scale", 1) + op.number("bias", 0));
      }
      case "cast" ->
          only(term)
              .map(
                  op.integer("out_dtype", -1) == DataType.FLOAT32.code()
                      ? x -> (float) x
                      : x -> (double) (long) x);
      case "where" -> {
        Matrix condition = input(term, "Condition");
        Matrix x = input(term, Slots.X);
        Matrix y = input(term, Slots.Y);
        require(term, isAlike(condition, x) && isAlike(x, y));
        yield new Matrix(
            x.rows(), x.columns(), (r, c) -> (condition.at(r, c) != 0 ? x : y).at(r, c));
      }
      default -> rearranged(term);
    };
  }

  private Matrix rearranged(Term term) {
    Op op = term.op();
    switch (op.type()) {
      case "concat" -> {
        require(term, op.integer("axis", 0) == 0 || op.integer("axis", 0) == 1);
        List<Matrix> parts = term.inputs(Slots.X).stream().map(this::of).toList();
        return op.integer("axis", 0) == 0
            ? sideBySide(term, parts.stream().map(Matrix::transposed).toList()).transposed()
            : sideBySide(term, parts);
      }
      case "gather" -> {
        Matrix x = input(term, Slots.X);
        Matrix at = input(term, "Index");
        require(term, at.columns() == 1 && op.integer("axis", 0) == 0);
        require(
            term,
            IntStream.range(0, at.rows())
                .allMatch(r -> at.at(r, 0) >= 0 && at.at(r, 0) < x.rows()));
        return new Matrix(at.rows(), x.columns(), (r, c) -> x.at((int) at.at(r, 0), c));
      }
      case "matmul_v2" -> {
        Matrix x = input(term, Slots.X);
        Matrix y = input(term, Slots.Y);
        require(term, x.columns() == y.rows() && !op.flag("trans_x") && !op.flag("trans_y"));
        return new Matrix(
            x.rows(),
            y.columns(),
            (r, c) -> IntStream.range(0, y.rows()).mapToDouble(k -> x.at(r, k) * y.at(k, c)).sum());
      }
      case "slice" -> {
        if (op.integers("axes").equals(List.of(1L))) {
          return someColumns(term);
        }
        Optional<Map.Entry<Term, Long>> extents = Lookups.leadingExtents(term);
        require(term, extents.filter(found -> found.getValue() == 1).isPresent());
        return Matrix.of(of(extents.orElseThrow().getKey()).rows());
      }
      default -> {
        return ofOne(term, only(term));
      }
    }
  }

  private Matrix someColumns(Term term) {
    Op op = term.op();
    List<Long> starts = op.integers("starts");
    List<Long> ends = op.integers("ends");
    require(term, term.is("slice", List.of("Input")) && op.integers("decrease_axis").isEmpty());
    require(term, starts.size() == 1 && ends.size() == 1);
    Matrix x = input(term, "Input");
    int first = starts.get(0).intValue();
    require(term, 0 <= starts.get(0) && starts.get(0) < ends.get(0) && ends.get(0) <= x.columns());
    return new Matrix(x.rows(), ends.get(0).intValue() - first, (r, c) -> x.at(r, first + c));
  }

  private static Matrix ofOne(Term term, Matrix x) {
    Op op = term.op();
    switch (op.type()) {
      case "reshape2" -> {
        List<Long> shape = op.integers("shape");
        long columns = shape.size() == 2 ? shape.get(1) : 1;
        require(term, columns > 0 && (long) x.rows() * x.columns() % columns == 0);
        return x.reshaped((int) columns);
      }
      case "transpose2" -> {
        require(term, term.isTranspose());
        return x.transposed();
      }
      case "split" -> {
        List<Long> widths = op.integers("sections");
        require(term, op.integer("axis", 0) == 1 && term.position() < widths.size());
        require(term, widths.stream().allMatch(width -> width > 0));
        require(term, widths.stream().mapToLong(width -> width).sum() == x.columns());
        int first = widths.subList(0, term.position()).stream().mapToInt(Long::intValue).sum();
        return new Matrix(
            x.rows(), widths.get(term.position()).intValue(), (r, c) -> x.at(r, first + c));
      }
      case "cumsum" -> {
        require(term, op.integer("axis", -1) == 0 && !op.flag("exclusive") && !op.flag("reverse"));
        return new Matrix(x.rows(), x.columns(), (r, c) -> sum(x, r + 1, c));
      }
      case "reduce_sum" -> {
        require(term, op.integers("dim").equals(List.of(0L)));
        return new Matrix(1, x.columns(), (r, c) -> sum(x, x.rows(), c));
      }
      case "hash" -> {
        long count = op.integer("num_hash", 1);
        require(term, x.columns() == 2 && op.integer("mod_by", 0) == RowStart.PLACES);
        require(term, count > 0 && count < MOST_VALUES / Math.max(1, x.rows()));
        return new Matrix(
            x.rows(),
            (int) count,
            (r, c) -> RowStart.place((long) x.at(r, 0), (long) x.at(r, 1), c));
      }
      default -> throw new UnknownTermException(term);
    }
  }

  private static double sum(Matrix x, int rows, int column) {
    return IntStream.range(0, rows).mapToDouble(row -> x.at(row, column)).sum();
  }

  private Matrix filled(Term term) {
    List<Long> shape = term.op().integers("shape");
    boolean isPlain = term.argument(0).arguments().isEmpty();
    long rows = isPlain ? (shape.isEmpty() ? 1 : shape.get(0)) : input(term, "Input").rows();
    long columns = shape.size() < 2 ? 1 : shape.get(1);
    require(term, shape.size() <= 2 && rows > 0 && columns > 0 && columns < MOST_VALUES / rows);
    double value = term.constant().orElse(term.op().number("value", 0));
    return new Matrix((int) rows, (int) columns, (row, column) -> value);
  }

  private static Matrix sideBySide(Term term, List<Matrix> parts) {
    require(term, !parts.isEmpty());
    int rows = parts.get(0).rows();
    List<double[]> columns = new ArrayList<>();
    for (Matrix part : parts) {
      require(term, part.rows() == rows);
      for (int index = 0; index < part.columns(); index++) {
        int column = index;
        columns.add(IntStream.range(0, rows).mapToDouble(row -> part.at(row, column)).toArray());
      }
    }
    return new Matrix(rows, columns.size(), (row, column) -> columns.get(column)[row]);
  }

  private Matrix binary(Term term, DoubleBinaryOperator function) {
    require(term, term.isBinary(term.op().type()));
    Matrix x = of(term.x());
    Matrix y = of(term.y());
    require(term, x.broadcastsWith(y));
    return x.with(y, function);
  }

  private Matrix only(Term term) {
    require(term, term.argument(0).arguments().size() == 1);
    return input(term, Slots.X);
  }

  private Matrix input(Term term, String slot) {
    require(term, term.inputs(slot).size() == 1);
    return of(term.inputs(slot).get(0));
  }

  private static boolean isAlike(Matrix x, Matrix y) {
    return x.rows() == y.rows() && x.columns() == y.columns();
  }

  private static void require(Term term, boolean holds) {
    if (!holds) {
      throw new UnknownTermException(term);
    }
  }
}
