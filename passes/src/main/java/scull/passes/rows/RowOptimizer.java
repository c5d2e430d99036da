package scull.passes.rows;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterables;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.edit.Emitter;
import scull.ir.op.Optimizer;
import scull.ir.op.Optimizer.AdamConstant;
import scull.ir.op.OptimizerState;
import scull.plan.ProgramPlan;
import scull.plan.RowTraining;
import scull.plan.SparseTable;
import scull.plan.facts.RowFormat;
import scull.plan.facts.RowFormat.CatchUp;
import scull.plan.spec.Mode;

/**
 * Runs a program's own optimizer on some of a table's rows.
 *
 * @param state the parts of a row that belong to this program
 * @param rounds whether a stored square may have fallen below what it should hold
 */
record RowOptimizer(
    RowFormat format,
    RowTraining training,
    List<RowFormat.State> state,
    boolean rounds,
    Matrices ops) {
  static RowOptimizer of(ProgramPlan plan, SparseTable table, Matrices ops) {
    RowFormat format = table.format().orElseThrow();
    return new RowOptimizer(
        format,
        requireNonNull(plan.pushes().get(table.name())).training().orElseThrow(),
        format.state().stream().filter(each -> each.program() == plan.index()).toList(),
        plan.mode() != Mode.SYNC || format.catchUp() != CatchUp.NONE,
        ops);
  }

  Probes probes() {
    return new Probes(format, new Optimizer(training.optimizer()));
  }

  /** The first {@code count} parts of a block, as local training would have them now. */
  List<String> current(StoredRows.Block block, int count) {
    List<String> parts = rounds ? floored(block.parts()) : block.parts();
    return format.catchUp() == CatchUp.NONE
        ? parts.subList(0, count)
        : probes().caughtUp(ops, block.lastSteps(), parts, count);
  }

  /**
   * Servers add changes, so a square that falls steeply, or that several writers reduce at once,
   * can end too low or below zero. These are bounds that the op's own arithmetic never breaks.
   */
  private List<String> floored(List<String> parts) {
    List<String> result = new ArrayList<>(parts);
    for (OptimizerState.Average average : new OptimizerState(training.optimizer()).averages()) {
      int part = partOf(average.slot());
      if (average.squares() && part > 0) {

        result.set(part, ops.larger(parts.get(part), floor(parts).orElseGet(() -> ops.number(0))));
      }
    }
    return result;
  }

  private Optional<String> floor(List<String> parts) {
    Optimizer optimizer = new Optimizer(training.optimizer());
    int mean = Math.max(partOf(OptimizerState.FIRST_MOMENT), partOf(OptimizerState.MEAN_GRADIENT));
    double factor = 1;
    if (optimizer.isAdam()) {
      double first = optimizer.valueOf(AdamConstant.BETA1);
      double second = optimizer.valueOf(AdamConstant.BETA2);
      boolean isKnown =
          optimizer.variableOf(AdamConstant.BETA1).isEmpty()
              && optimizer.variableOf(AdamConstant.BETA2).isEmpty();
      factor =
          isKnown ? (1 - second) * (1 - first * first / second) / StrictMath.pow(1 - first, 2) : 0;
    }
    return mean > 0 && factor > 0
        ? Optional.of(ops.affine(ops.times(parts.get(mean), parts.get(mean)), factor, 0))
        : Optional.empty();
  }

  /** 0 if rows do not hold it. */
  private int partOf(String slot) {
    return 1 + Iterables.indexOf(state, each -> each.slot().equals(slot));
  }

  /** The parts after a step with this dense gradient. They stay as they are. */
  List<String> step(List<String> parts, String gradient) {
    return stepInPlace(copies(parts), gradient);
  }

  /** The same, for parts that nothing else reads afterwards. */
  List<String> stepInPlace(List<String> parts, String gradient) {
    String weights = parts.get(0);
    if (format.catchUp() != CatchUp.NONE) {
      probes().advance(ops, this::idleStep);
    }
    Map<String, String> names = new HashMap<>();
    if (!training.sparse()) {
      return run(parts, gradient, names);
    }
    Map<String, OptimizerState.Power> powers =
        new OptimizerState(training.optimizer()).powersAhead();
    if (powers.isEmpty() || !training.decay().isEmpty()) {
      return run(
          parts, ops.summed(gradient, vector(ops.rowNumbers(weights)), weights, true), names);
    }
    // Adam's dense kernel is several times as fast.
    powers.forEach(
        (slot, power) -> {
          if (training.unkept().isEmpty() || !slot.equals(OptimizerState.FIRST_POWER)) {
            ops.emit().scaleInto(power.variable(), power.variable(), power.base(), 0);
            names.put(power.variable(), ops.emit().apply(Emitter.Unary.COPY, power.variable()));
          }
        });
    return run(parts, gradient, names);
  }

  /** A sparse gradient names the last row, beyond which Adam's kernel would read. */
  private List<String> idleStep(List<String> probes) {
    String first = probes.get(0);
    String gradient =
        training.sparse()
            ? ops.summed(
                ops.emit().constant(DataType.FLOAT32, 0, 1, ops.width(first)),
                vector(ops.emit().cast(ops.affine(ops.rowCount(first), 1, -1), DataType.INT64)),
                first,
                true)
            : ops.zeros(first, ops.width(first));
    // The op also advances Adam's powers, which must happen only once in a step.
    Map<String, String> copies = new HashMap<>();
    for (String name : training.optimizer().distinctOutputs()) {
      if (training.optimizer().distinctInputs().contains(name) && !partNames().contains(name)) {
        copies.put(name, ops.emit().apply(Emitter.Unary.COPY, name));
      }
    }
    return run(copies(probes), gradient, copies);
  }

  private String vector(String column) {
    return ops.emit().reshape(column, TensorType.UNKNOWN);
  }

  private List<String> partNames() {
    List<String> names = new ArrayList<>(List.of(new Optimizer(training.optimizer()).parameter()));
    state.forEach(each -> names.add(each.variable()));
    return names;
  }

  private List<String> copies(List<String> parts) {
    return parts.stream().map(part -> ops.emit().apply(Emitter.Unary.COPY, part)).toList();
  }

  /** Paddle's sparse kernels work only in place. */
  private List<String> run(List<String> parts, String gradient, Map<String, String> names) {
    Op optimizer = training.optimizer();
    for (int part = 0; part < parts.size(); part++) {
      names.put(partNames().get(part), parts.get(part));
    }
    names.put(training.gradient(), gradient);
    long width = ops.width(parts.get(0));
    if (training.unkept().isPresent()) {
      names.put(optimizer.input(training.unkept().get()).get(0), ops.zeros(parts.get(0), width));
      optimizer
          .firstInput(OptimizerState.FIRST_POWER)
          .ifPresent(power -> names.put(power, ops.emit().constant(DataType.FLOAT32, 0, 1)));
    }
    for (Op op : training.decay()) {
      Op reading = op.renameInputs(name -> names.getOrDefault(name, name));
      op.outputNames()
          .forEach(name -> names.put(name, ops.edit().temporary("decay", Matrices.floats(width))));
      ops.emit().add(reading.renameOutputs(name -> names.getOrDefault(name, name)));
    }
    ops.emit()
        .add(
            optimizer
                .renameInputs(name -> names.getOrDefault(name, name))
                .renameOutputs(name -> names.getOrDefault(name, name)));
    return parts;
  }
}
