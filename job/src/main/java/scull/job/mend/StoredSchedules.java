package scull.job.mend;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.primitives.Doubles;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;
import scull.ir.op.Slots;
import scull.job.manifest.ScheduleEntry;
import scull.train.Schedule;

/** Reads back the seven kinds of schedule that a job of format version 1 can have. */
final class StoredSchedules {
  private static final DiagnosticType UNKNOWN =
      DiagnosticType.error(
          "damaged-job",
          "the job has a schedule that Scull did not write: %s",
          "transpile the model again");

  /** By variable, the op that last writes it. */
  private final Map<String, Op> writers = new HashMap<>();

  private StoredSchedules(Program program) {
    program.root().ops().forEach(op -> op.outputNames().forEach(name -> writers.put(name, op)));
  }

  static Schedule of(ScheduleEntry entry) {
    Function<String, List<Double>> list =
        name ->
            Optional.ofNullable(entry.numbers().get(name)).orElseThrow(() -> unknown(entry.type()));
    ToDoubleFunction<String> number =
        name -> list.apply(name).stream().findFirst().orElseThrow(() -> unknown(entry.type()));
    Supplier<OptionalDouble> base = () -> OptionalDouble.of(number.applyAsDouble("learning_rate"));
    return switch (entry.type()) {
      case "PiecewiseDecay" ->
          new Schedule.Piecewise(
              list.apply("boundaries").stream().map(Double::longValue).collect(toImmutableList()),
              ImmutableList.copyOf(list.apply("values")));
      case "ExponentialDecay" ->
          new Schedule.Exponential(base.get(), number.applyAsDouble("gamma"));
      case "NaturalExpDecay" -> new Schedule.NaturalExp(base.get(), number.applyAsDouble("gamma"));
      case "InverseTimeDecay" ->
          new Schedule.InverseTime(base.get(), number.applyAsDouble("gamma"));
      case "NoamDecay" ->
          new Schedule.Noam(
              base.get().orElseThrow(),
              (long) number.applyAsDouble("d_model"),
              (long) number.applyAsDouble("warmup_steps"));
      case "CosineAnnealingDecay" ->
          new Schedule.Cosine(
              base.get(), (long) number.applyAsDouble("T_max"), number.applyAsDouble("eta_min"));
      case "LinearWarmup" ->
          new Schedule.Warmup(
              (long) number.applyAsDouble("warmup_steps"),
              number.applyAsDouble("start_lr"),
              number.applyAsDouble("end_lr"),
              entry.inner().map(StoredSchedules::of));
      default -> throw unknown(entry.type());
    };
  }

  /** A classic job holds a schedule only as the ops that ScheduleOps wrote for it. */
  static Schedule computing(Program program, String rate) {
    StoredSchedules ops = new StoredSchedules(program);
    Op value = ops.operand(ops.writer(rate), Slots.X);
    return ops.schedule(value.type().equals("cast") ? ops.x(value) : value);
  }

  private Schedule schedule(Op value) {
    if (isConstant(value)) {
      return new Schedule.Piecewise(ImmutableList.of(), ImmutableList.of(number(value)));
    }
    Op first = x(value);
    return switch (value.type() + " of " + first.type()) {
      case "elementwise_mul of elementwise_pow" ->
          new Schedule.Exponential(OptionalDouble.of(factor(value)), number(x(first)));
      case "elementwise_mul of exp" ->
          new Schedule.NaturalExp(OptionalDouble.of(factor(value)), -factor(x(first)));
      case "elementwise_div of fill_constant" ->
          new Schedule.InverseTime(OptionalDouble.of(number(first)), factor(x(y(value))));
      case "elementwise_mul of elementwise_min" ->
          new Schedule.Noam(
              factor(value), 1, Math.round(StrictMath.pow(factor(y(first)), -2.0 / 3)));
      case "elementwise_add of elementwise_mul" ->
          isConstant(y(value)) ? cosine(value) : fromBoundary(value);
      default -> throw unknown(value.type());
    };
  }

  /** (cos(step * pi / period) + 1) * half + minimum. */
  private Schedule cosine(Op value) {
    double minimum = factor(value);
    long period = Math.round(Math.PI / factor(x(x(x(x(value))))));
    return new Schedule.Cosine(OptionalDouble.of(minimum + 2 * factor(x(value))), period, minimum);
  }

  /** reached * after + (1 - reached) * before. */
  private Schedule fromBoundary(Op value) {
    long boundary = (long) factor(x(x(x(value))));
    Op after = y(x(value));
    Op before = y(y(value));
    if (!isConstant(before) && isConstant(y(before))) {
      double start = factor(before);
      return isConstant(after)
          ? new Schedule.Warmup(boundary, start, number(after), Optional.empty())
          : new Schedule.Warmup(
              boundary,
              start,
              start + factor(x(before)) * (double) boundary,
              Optional.of(schedule(after)));
    }
    if (!(schedule(before) instanceof Schedule.Piecewise earlier)) {
      throw unknown(before.type());
    }
    return new Schedule.Piecewise(
        ImmutableList.<Long>builder().addAll(earlier.boundaries()).add(boundary).build(),
        ImmutableList.<Double>builder().addAll(earlier.values()).add(number(after)).build());
  }

  /** The constant that an op takes as its second operand. */
  private double factor(Op op) {
    return number(y(op));
  }

  private static boolean isConstant(Op op) {
    return op.type().equals("fill_constant");
  }

  private static double number(Op constant) {
    return Optional.ofNullable(Doubles.tryParse(constant.text("str_value")))
        .orElseThrow(() -> unknown(constant.type()));
  }

  private Op x(Op op) {
    return operand(op, Slots.X);
  }

  private Op y(Op op) {
    return operand(op, Slots.Y);
  }

  private Op operand(Op op, String slot) {
    return writer(op.firstInput(slot).orElseThrow(() -> unknown(op.type())));
  }

  private Op writer(String name) {
    return Optional.ofNullable(writers.get(name)).orElseThrow(() -> unknown(name));
  }

  private static ScullException unknown(String what) {
    return new ScullException(UNKNOWN.with(what));
  }
}
