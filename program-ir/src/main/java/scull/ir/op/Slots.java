package scull.ir.op;

import java.util.Optional;

/** The slot names that most of Paddle's ops share. */
public final class Slots {
  public static final String X = "X";
  public static final String Y = "Y";
  public static final String OUT = "Out";

  private static final String GRADIENT_SUFFIX = "@GRAD";

  private Slots() {}

  /** Paddle's name for the gradient of a slot or a variable. */
  public static String gradientOf(String name) {
    return name + GRADIENT_SUFFIX;
  }

  /** The variable that this is the gradient of, or a part of the gradient. */
  public static Optional<String> differentiated(String gradient) {
    int end = gradient.indexOf(GRADIENT_SUFFIX);
    return end < 0 ? Optional.empty() : Optional.of(gradient.substring(0, end));
  }
}
