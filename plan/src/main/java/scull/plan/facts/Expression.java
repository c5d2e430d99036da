package scull.plan.facts;

import com.google.common.collect.ImmutableList;

/**
 * Arithmetic on the global step.
 *
 * @param number the value of a {@link Operator#NUMBER}
 */
public record Expression(Operator operator, double number, ImmutableList<Expression> operands) {
  /** What an expression does with its operands. */
  public enum Operator {
    NUMBER,
    STEP,
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    POWER,
    MIN,
    MAX,
    FLOOR,
    EXP,
    LOG,
    COS,
    /** The third operand if the first is at least the second, and otherwise the fourth. */
    WHERE
  }

  public static Expression of(double number) {
    return new Expression(Operator.NUMBER, number, ImmutableList.of());
  }

  public static Expression of(Operator operator, Expression... operands) {
    return new Expression(operator, 0, ImmutableList.copyOf(operands));
  }
}
