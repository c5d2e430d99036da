package scull.passes.rows;

import static scull.ir.TensorType.UNKNOWN;

import java.util.ArrayList;
import java.util.List;
import java.util.function.IntToDoubleFunction;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.OpRole;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.Optimizer;
import scull.ir.op.Optimizer.AdamConstant;
import scull.ir.op.OptimizerState;
import scull.plan.facts.RowFormat;
import scull.plan.facts.RowFormat.CatchUp;

/**
 * Makes up for the steps that a row missed, with an optimizer that moves every row.
 *
 * <p>There is a probe for the weights and for each state. Each step appends a row of known values
 * to them, and the user's op advances all their rows without a gradient. So row {@code s} shows
 * what has become of those values since step {@code s}, under any schedule.
 *
 * <p>Most optimizers are linear without a gradient, and the known values are unit vectors. Adam
 * moves a weight by {@code m * g(u) / (sqrt(v) + z)}, where {@code u = sqrt(v) / (sqrt(v) + z)} and
 * {@code z} is near its epsilon. The function {@code g} is smooth, so its values at a few Chebyshev
 * nodes give it everywhere.
 */
record Probes(RowFormat format, Optimizer optimizer) {
  /** With Adam's usual betas, these leave an error of a millionth of the drift. */
  private static final int NODES = 16;

  /** Centered RMSProp takes the root of one state less the square of another. */
  private static final double UNIT = 0x1p-30;

  private boolean isAdam() {
    return format.catchUp() == CatchUp.ADAM;
  }

  private int width() {
    return isAdam() ? 1 + NODES : format.probes().size();
  }

  /** The middle of the range of epsilon times Adam's bias correction. */
  private double knee() {
    return optimizer.valueOf(AdamConstant.EPSILON)
        * StrictMath.pow(1 - optimizer.valueOf(AdamConstant.BETA2), 0.25);
  }

  private static double angle(int node) {
    return Math.PI * (node + 0.5) / NODES;
  }

  /** For Adam, column 0 follows a weight of 1, and each other one a node. */
  private double known(int part, int column) {
    if (!isAdam()) {
      return part == column ? UNIT : 0;
    }
    if (part == 0 || column == 0) {
      return part == column ? 1 : 0;
    }
    double u = (1 + StrictMath.cos(angle(column - 1))) / 2;
    double root = knee() * u / (1 - u);
    return part == partOf(OptimizerState.FIRST_MOMENT) ? root + knee() : root * root;
  }

  private int partOf(String slot) {
    return 1 + format.state().stream().map(RowFormat.State::slot).toList().indexOf(slot);
  }

  /** Declares the probes and their constants in both programs, unless that has been done. */
  void declare(Edit main, Edit startup) {
    if (format.catchUp() == CatchUp.NONE || startup.declares(format.probes().get(0))) {
      return;
    }
    Matrices ops = Matrices.of(startup, OpRole.FORWARD, "");
    for (int index = 0; index < format.probes().size(); index++) {
      int part = index;
      String row = row(ops, DataType.FLOAT32, width(), column -> known(part, column));
      store(main, ops, format.probes().get(part), row, Matrices.floats(width()));
      store(main, ops, knownRow(part), row, startup.tensor(row));
    }
    if (isAdam()) {
      String angles = ops.emit().transpose(row(ops, DataType.FLOAT64, NODES, Probes::angle));
      String cosines =
          ops.emit()
              .apply(
                  Emitter.Unary.COS, ops.times(angles, row(ops, DataType.FLOAT64, NODES, k -> k)));
      String weights = row(ops, DataType.FLOAT64, NODES, k -> (k == 0 ? 1.0 : 2.0) / NODES);
      String matrix = ops.emit().cast(ops.times(cosines, weights), DataType.FLOAT32);
      store(main, ops, toCoefficients(), matrix, startup.tensor(matrix));
    }
    startup.append(ops.emit().take());
  }

  private static String row(Matrices ops, DataType type, int width, IntToDoubleFunction value) {
    return ops.sideBySide(
        IntStream.range(0, width)
            .mapToObj(column -> ops.emit().constant(type, value.applyAsDouble(column), 1, 1))
            .toList());
  }

  private static void store(Edit main, Matrices ops, String name, String value, TensorType type) {
    Var var = Var.of(name, type).with(Var.Flag.PERSISTABLE, true);
    main.declare(var);
    ops.edit().declare(var);
    ops.emit().copyInto(name, value);
  }

  private String knownRow(int part) {
    return format.probes().get(part) + ".known";
  }

  private String toCoefficients() {
    return format.probes().get(0) + ".coefficients";
  }

  /** The first {@code count} of the parts, as they would be had every step updated them. */
  List<String> caughtUp(Matrices ops, String lastSteps, List<String> parts, int count) {
    String since = ops.emit().reshape(ops.emit().cast(lastSteps, DataType.INT64), UNKNOWN);
    List<String> result = new ArrayList<>();
    for (int part = 0; part < count; part++) {
      String effects = ops.rowsAt(format.probes().get(part), since);
      if (!isAdam()) {
        result.add(combined(ops, parts, ops.eachColumn(ops.affine(effects, 1 / UNIT, 0))));
      } else if (part == 0) {
        result.add(drifted(ops, parts, effects));
      } else {
        String kept = ops.columns(effects, List.of(1, 1, NODES - 1)).get(1);
        result.add(ops.times(parts.get(part), ops.affine(kept, 1 / known(part, 1), 0)));
      }
    }
    return result;
  }

  private static String combined(Matrices ops, List<String> parts, List<String> factors) {
    return IntStream.range(0, parts.size())
        .mapToObj(part -> ops.times(parts.get(part), factors.get(part)))
        .toList()
        .stream()
        .reduce(ops::plus)
        .orElseThrow();
  }

  private String drifted(Matrices ops, List<String> parts, String effects) {
    List<String> decayAndNodes = ops.columns(effects, List.of(1, NODES));
    List<String> coefficients =
        ops.eachColumn(ops.emit().matmul(decayAndNodes.get(1), toCoefficients()));
    String root = ops.root(parts.get(partOf(OptimizerState.SECOND_MOMENT)));
    String below = ops.affine(root, 1, knee());
    String twiceAt = ops.affine(ops.over(root, below), 4, -2);
    // Clenshaw's recurrence.
    String later = ops.zeros(root, ops.width(root));
    String sum = later;
    for (int degree = NODES - 1; degree >= 0; degree--) {
      String step = ops.times(degree > 0 ? twiceAt : ops.affine(twiceAt, 0.5, 0), sum);
      String next = ops.plus(ops.minus(step, later), coefficients.get(degree));
      later = sum;
      sum = next;
    }
    return ops.plus(
        ops.times(parts.get(0), decayAndNodes.get(0)),
        ops.times(ops.over(parts.get(partOf(OptimizerState.FIRST_MOMENT)), below), sum));
  }

  /** The number of the row that this step will append, which is the step of what it updates. */
  String step(Matrices ops) {
    return ops.rowCount(format.probes().get(0));
  }

  /**
   * A sparse gradient must name a row, and Adam's kernel treats that one otherwise than those that
   * it lacks. So the step is taken with a spare row at the end.
   *
   * @param idleStep runs the user's op without a gradient, and gives the parts that result
   */
  void advance(Matrices ops, UnaryOperator<List<String>> idleStep) {
    List<String> probes = format.probes();
    List<String> advanced =
        idleStep.apply(
            IntStream.range(0, probes.size())
                .mapToObj(part -> ops.emit().concat(List.of(probes.get(part), knownRow(part))))
                .toList());
    for (int part = 0; part < advanced.size(); part++) {
      ops.emit()
          .concatInto(
              probes.get(part), List.of(ops.withoutLastRow(advanced.get(part)), knownRow(part)));
    }
  }
}
