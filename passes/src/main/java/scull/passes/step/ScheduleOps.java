package scull.passes.step;

import static scull.ir.edit.Emitter.Binary.ADD;
import static scull.ir.edit.Emitter.Binary.AT_LEAST;
import static scull.ir.edit.Emitter.Binary.DIVIDE;
import static scull.ir.edit.Emitter.Binary.MAXIMUM;
import static scull.ir.edit.Emitter.Binary.MINIMUM;
import static scull.ir.edit.Emitter.Binary.MULTIPLY;
import static scull.ir.edit.Emitter.Binary.POWER;
import static scull.ir.edit.Emitter.Binary.SUBTRACT;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import scull.ir.DataType;
import scull.ir.edit.Emitter;
import scull.plan.facts.Expression;
import scull.plan.spec.FormulaParser;
import scull.train.Schedule;

/**
 * Writes a schedule's formula as ops, in double precision as Python would compute it.
 *
 * @param base the rate of a schedule that states none
 */
public record ScheduleOps(Emitter emit, double base) {
  public String rate(Schedule schedule, String step) {
    if (schedule instanceof Schedule.Piecewise piecewise) {
      String rate = number(piecewise.values().get(0));
      for (int i = 0; i < piecewise.boundaries().size(); i++) {
        rate =
            from(step, piecewise.boundaries().get(i), number(piecewise.values().get(i + 1)), rate);
      }
      return rate;
    }
    if (schedule instanceof Schedule.Exponential decay) {
      return times(decay.base().orElse(base), emit.apply(POWER, number(decay.gamma()), step));
    }
    if (schedule instanceof Schedule.NaturalExp decay) {
      return times(
          decay.base().orElse(base), emit.apply(Emitter.Unary.EXP, times(-decay.gamma(), step)));
    }
    if (schedule instanceof Schedule.InverseTime decay) {
      return emit.apply(
          DIVIDE, number(decay.base().orElse(base)), plus(1, times(decay.gamma(), step)));
    }
    if (schedule instanceof Schedule.Noam noam) {
      String falling = emit.apply(POWER, emit.apply(MAXIMUM, step, number(1)), number(-0.5));
      return times(
          noam.base() / Math.sqrt((double) noam.modelWidth()),
          emit.apply(
              MINIMUM, falling, times(StrictMath.pow((double) noam.warmupSteps(), -1.5), step)));
    }
    if (schedule instanceof Schedule.Cosine cosine) {
      String wave =
          plus(1, emit.apply(Emitter.Unary.COS, times(Math.PI / (double) cosine.period(), step)));
      return plus(
          cosine.minimum(), times((cosine.base().orElse(base) - cosine.minimum()) / 2, wave));
    }
    if (schedule instanceof Schedule.Formula formula) {
      return value(FormulaParser.of(formula), step, new HashMap<>());
    }
    return warmup((Schedule.Warmup) schedule, step);
  }

  /** A part that occurs twice is worked out once. */
  private String value(Expression expression, String step, Map<Expression, String> known) {
    String result = known.get(expression);
    if (result != null) {
      return result;
    }
    List<String> of = expression.operands().stream().map(each -> value(each, step, known)).toList();
    result =
        switch (expression.operator()) {
          case NUMBER -> number(expression.number());
          case STEP -> step;
          case ADD -> emit.apply(ADD, of.get(0), of.get(1));
          case SUBTRACT -> emit.apply(SUBTRACT, of.get(0), of.get(1));
          case MULTIPLY -> emit.apply(MULTIPLY, of.get(0), of.get(1));
          case DIVIDE -> emit.apply(DIVIDE, of.get(0), of.get(1));
          case POWER -> emit.apply(POWER, of.get(0), of.get(1));
          case MIN -> emit.apply(MINIMUM, of.get(0), of.get(1));
          case MAX -> emit.apply(MAXIMUM, of.get(0), of.get(1));
          case FLOOR -> emit.apply(Emitter.Unary.FLOOR, of.get(0));
          case EXP -> emit.apply(Emitter.Unary.EXP, of.get(0));
          case LOG -> emit.apply(Emitter.Unary.LOG, of.get(0));
          case COS -> emit.apply(Emitter.Unary.COS, of.get(0));
          // The branch that is not taken may be no number, so a product would not do.
          case WHERE ->
              emit.select(emit.apply(AT_LEAST, of.get(0), of.get(1)), of.get(2), of.get(3));
        };
    known.put(expression, result);
    return result;
  }

  private String warmup(Schedule.Warmup warmup, String step) {
    double steps = (double) warmup.steps();
    String rising = plus(warmup.start(), times((warmup.end() - warmup.start()) / steps, step));
    // The program starts at the warm-up's first rate, so what follows starts from its last.
    String later =
        warmup
            .after()
            .map(
                after ->
                    new ScheduleOps(emit, warmup.end())
                        .rate(after, emit.apply(MAXIMUM, plus(-steps, step), number(0))))
            .orElseGet(() -> number(warmup.end()));
    return from(step, warmup.steps(), later, rising);
  }

  /** {@code after} once the step has reached the boundary, and {@code before} until then. */
  private String from(String step, long boundary, String after, String before) {
    String reached =
        emit.cast(emit.apply(AT_LEAST, step, number((double) boundary)), DataType.FLOAT64);
    return emit.apply(
        ADD,
        emit.apply(MULTIPLY, reached, after),
        emit.apply(MULTIPLY, emit.apply(SUBTRACT, number(1), reached), before));
  }

  private String times(double factor, String x) {
    return emit.apply(MULTIPLY, x, number(factor));
  }

  private String plus(double term, String x) {
    return emit.apply(ADD, x, number(term));
  }

  private String number(double value) {
    return emit.constant(DataType.FLOAT64, value, 1);
  }
}
