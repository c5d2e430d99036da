package scull.ir.op;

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
}
