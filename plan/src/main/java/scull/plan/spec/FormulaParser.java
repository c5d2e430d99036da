package scull.plan.spec;

import java.text.ParseException;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import scull.plan.facts.Expression;
import scull.plan.facts.Expression.Operator;
import scull.train.Schedule;

/**
 * Reads a schedule's formula, which is written as in Python: {@code 0.1 * 0.5 ** floor(step / 9)}.
 */
public final class FormulaParser {
  /** Each bounds the depth to which passes and the launcher's Python recurse. */
  private static final int MOST_TOKENS = 2000;

  private static final int MOST_LEVELS = 90;

  private static final Pattern TOKEN =
      Pattern.compile(
          "\\s*(((0|[1-9]\\d*)(\\.\\d*)?|\\.\\d+)([eE][-+]?\\d+)?|[a-z]+|\\*\\*|>=|\\S|$)");

  private final Matcher tokens;
  private String token = "";
  private int count;
  private int level;

  private FormulaParser(String text) {
    this.tokens = TOKEN.matcher(text);
  }

  /** For a formula that {@link JobSpecChecks} has passed. */
  public static Expression of(Schedule.Formula formula) {
    try {
      return parse(formula.text());
    } catch (ParseException e) {
      throw new IllegalArgumentException(e);
    }
  }

  public static Expression parse(String text) throws ParseException {
    FormulaParser parser = new FormulaParser(text);
    parser.advance();
    Expression whole = parser.sum();
    if (!parser.token.isEmpty()) {
      throw parser.unexpected("an operator");
    }
    return whole;
  }

  private Expression sum() throws ParseException {
    int outer = level;
    Expression result = product();
    while (token.equals("+") || token.equals("-")) {
      Operator operator = token.equals("+") ? Operator.ADD : Operator.SUBTRACT;
      descend();
      advance();
      result = Expression.of(operator, result, product());
    }
    level = outer;
    return result;
  }

  private Expression product() throws ParseException {
    int outer = level;
    Expression result = factor();
    while (token.equals("*") || token.equals("/")) {
      Operator operator = token.equals("*") ? Operator.MULTIPLY : Operator.DIVIDE;
      descend();
      advance();
      result = Expression.of(operator, result, factor());
    }
    level = outer;
    return result;
  }

  private Expression factor() throws ParseException {
    descend();
    Expression result;
    if (takes("-")) {
      result = Expression.of(Operator.SUBTRACT, Expression.of(0), factor());
    } else {
      Expression base = atom();
      result = takes("**") ? Expression.of(Operator.POWER, base, factor()) : base;
    }
    level--;
    return result;
  }

  private Expression atom() throws ParseException {
    String word = token;
    if (word.matches("\\.?\\d.*")) {
      advance();
      return Expression.of(Double.parseDouble(word));
    }
    if (takes("step")) {
      return Expression.of(Operator.STEP);
    }
    String[] separators =
        switch (word) {
          case "(", "floor", "exp", "log", "cos" -> new String[] {"("};
          case "min", "max" -> new String[] {"(", ","};
          case "where" -> new String[] {"(", ">=", ",", ","};
          default ->
              throw unexpected(
                  "a number, step, or one of min, max, floor, exp, log, cos and where");
        };
    if (!word.equals("(")) {
      advance();
    }
    Expression[] operands = new Expression[separators.length];
    for (int index = 0; index < operands.length; index++) {
      expect(separators[index]);
      operands[index] = sum();
    }
    expect(")");
    return word.equals("(")
        ? operands[0]
        : Expression.of(Operator.valueOf(word.toUpperCase(Locale.ROOT)), operands);
  }

  private void descend() throws ParseException {
    if (++level > MOST_LEVELS) {
      throw new ParseException("nests more than " + MOST_LEVELS + " deep", tokens.start(1));
    }
  }

  private boolean takes(String wanted) throws ParseException {
    boolean found = token.equals(wanted);
    if (found) {
      advance();
    }
    return found;
  }

  private void expect(String wanted) throws ParseException {
    if (!takes(wanted)) {
      throw unexpected("\"" + wanted + "\"");
    }
  }

  private void advance() throws ParseException {
    if (++count > MOST_TOKENS || !tokens.find()) {
      throw new ParseException("has more than " + MOST_TOKENS + " parts", 0);
    }
    token = tokens.group(1);
  }

  private ParseException unexpected(String wanted) {
    String found = token.isEmpty() ? "ends" : "has \"" + token + "\"";
    return new ParseException(found + " where it needs " + wanted, tokens.start(1));
  }
}
