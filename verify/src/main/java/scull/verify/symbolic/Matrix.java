package scull.verify.symbolic;

import java.util.function.DoubleBinaryOperator;
import java.util.function.DoubleUnaryOperator;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** A small tensor of sample values. A vector is a column, and a scalar has one row and column. */
public final class Matrix {
  /** Gives the value at a place. */
  public interface Cells {
    double at(int row, int column);
  }

  private final int rows;
  private final int columns;
  private final double[] values;

  public Matrix(int rows, int columns, Cells cells) {
    this.rows = rows;
    this.columns = columns;
    this.values = new double[Math.multiplyExact(rows, columns)];
    for (int index = 0; index < values.length; index++) {
      values[index] = cells.at(index / columns, index % columns);
    }
  }

  public static Matrix of(double value) {
    return new Matrix(1, 1, (row, column) -> value);
  }

  public static Matrix ofRows(int rows, int columns, IntFunction<double[]> row) {
    double[][] all = IntStream.range(0, rows).mapToObj(row).toArray(double[][]::new);
    return new Matrix(rows, columns, (index, column) -> all[index][column]);
  }

  public int rows() {
    return rows;
  }

  public int columns() {
    return columns;
  }

  public double at(int row, int column) {
    return values[row * columns + column];
  }

  public double[] row(int row) {
    return IntStream.range(0, columns).mapToDouble(column -> at(row, column)).toArray();
  }

  public boolean isAll(double value) {
    return IntStream.range(0, values.length).allMatch(index -> values[index] == value);
  }

  Matrix map(DoubleUnaryOperator function) {
    return new Matrix(rows, columns, (row, column) -> function.applyAsDouble(at(row, column)));
  }

  boolean broadcastsWith(Matrix other) {
    return (rows == other.rows || rows == 1 || other.rows == 1)
        && (columns == other.columns || columns == 1 || other.columns == 1);
  }

  Matrix with(Matrix other, DoubleBinaryOperator function) {
    return new Matrix(
        Math.max(rows, other.rows),
        Math.max(columns, other.columns),
        (row, column) ->
            function.applyAsDouble(
                at(row % rows, column % columns),
                other.at(row % other.rows, column % other.columns)));
  }

  Matrix transposed() {
    return new Matrix(columns, rows, (row, column) -> at(column, row));
  }

  Matrix reshaped(int newColumns) {
    return new Matrix(
        values.length / newColumns, newColumns, (row, column) -> values[row * newColumns + column]);
  }
}
