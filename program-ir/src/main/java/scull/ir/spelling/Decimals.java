package scull.ir.spelling;

import com.fasterxml.jackson.core.io.NumberOutput;

/**
 * The shortest decimal that reads back as the same number. The JDK gives that only from version 19
 * on, and a job's bytes must not depend on the JDK.
 */
public final class Decimals {
  private Decimals() {}

  public static String of(float value) {
    return NumberOutput.toString(value, true);
  }

  public static String of(double value) {
    return NumberOutput.toString(value, true);
  }
}
