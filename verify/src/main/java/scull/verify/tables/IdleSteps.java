package scull.verify.tables;

import java.util.List;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.op.OptimizerState;
import scull.plan.facts.RowFormat;
import scull.verify.symbolic.Matrix;

/**
 * Steps without a gradient, of the kind that a catch-up claims to make up for. Their rates are made
 * up, since a catch-up must follow any. Each column of a matrix of parts takes them by itself.
 */
record IdleSteps(RowFormat format, Op optimizer) {
  /** The parts after the sample's steps from {@code last} on. */
  Matrix since(int last, Matrix parts) {
    Matrix result = parts;
    for (int step = last + 1; step < SampleTable.STEPS; step++) {
      result =
          switch (format.catchUp()) {
            case NONE -> result;
            case LINEAR -> linear(step, result);
            case ADAM -> adam(step, result);
          };
    }
    return result;
  }

  private static Matrix linear(int step, Matrix parts) {
    return new Matrix(
        parts.rows(),
        parts.columns(),
        (part, column) ->
            IntStream.range(0, parts.rows())
                .mapToDouble(
                    from -> (1.5 + Math.sin(step + 3 * part + 7 * from)) * parts.at(from, column))
                .sum());
  }

  private Matrix adam(int step, Matrix parts) {
    List<String> slots = format.state().stream().map(RowFormat.State::slot).toList();
    int mean = 1 + slots.indexOf(OptimizerState.FIRST_MOMENT);
    int square = 1 + slots.indexOf(OptimizerState.SECOND_MOMENT);
    double first = optimizer.number("beta1", 0.9);
    double second = optimizer.number("beta2", 0.999);
    double epsilon = optimizer.number("epsilon", 1e-8) * Math.sqrt(1 - Math.pow(second, 20 * step));
    return new Matrix(
        parts.rows(),
        parts.columns(),
        (part, column) -> {
          double m = first * parts.at(mean, column);
          double v = second * parts.at(square, column);
          return part == 0
              ? 0.97 * parts.at(0, column) - 0.05 / step * m / (Math.sqrt(v) + epsilon)
              : part == mean ? m : v;
        });
  }
}
