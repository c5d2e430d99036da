package scull.ir.text;

import com.google.common.primitives.Longs;
import java.util.HexFormat;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import scull.ir.Value;
import scull.ir.spelling.Decimals;

/** Reads and writes numbers. A suffix gives the width: {@code 1, 1L, 0.1, 0.1d}. */
final class Numbers {
  private static final Pattern WHOLE = Pattern.compile("-?\\d+L?");
  private static final Pattern REAL =
      Pattern.compile("(-?(?:\\d++\\.?\\d*+|\\.\\d++)(?:[eE][-+]?\\d++)?|-?inf|nan)([fd]?)");
  private static final Pattern BITS = Pattern.compile("0x\\p{XDigit}{8}(\\p{XDigit}{8})?");

  private Numbers() {}

  static String print(float value) {
    int bits = Float.floatToRawIntBits(value);
    if (bits != Float.floatToIntBits(value)) {
      return "nan(0x" + HexFormat.of().toHexDigits(bits) + ")";
    }
    return Float.isFinite(value) ? Decimals.of(value) : nonFinite(value);
  }

  static String print(double value) {
    long bits = Double.doubleToRawLongBits(value);
    if (bits != Double.doubleToLongBits(value)) {
      return "nan(0x" + HexFormat.of().toHexDigits(bits) + ")";
    }
    return (Double.isFinite(value) ? Decimals.of(value) : nonFinite(value)) + "d";
  }

  static boolean isWhole(String word) {
    return WHOLE.matcher(word).matches();
  }

  static boolean isReal(String word) {
    return REAL.matcher(word).matches();
  }

  static int int32(Cursor in, String what, String help) {
    int start = in.mark();
    long value = int64(in, what, help);
    if (value != (int) value) {
      throw in.expectedAt(start, what + " that fits in 32 bits", help);
    }
    return (int) value;
  }

  static long int64(Cursor in, String what, String help) {
    int start = in.mark();
    String word = in.word();
    Long value = Longs.tryParse(word.endsWith("L") ? word.substring(0, word.length() - 1) : word);
    if (value == null) {
      throw in.expectedAt(start, isWhole(word) ? what + " that fits in 64 bits" : what, help);
    }
    return value;
  }

  /** A Float32, or a Float64 if the suffix or {@code wide} says so. */
  static Value real(Cursor in, boolean wide) {
    int start = in.mark();
    Matcher number = REAL.matcher(in.word());
    if (!number.matches()) {
      throw in.expectedAt(start, "a number", "write it like 0.5, 1e-3, inf or nan");
    }
    if (number.group().equals("nan") && in.accept('(')) {
      return nanWithBits(in, wide);
    }
    String digits = number.group(1).replace("inf", "Infinity").replace("nan", "NaN");
    boolean isDouble = wide || number.group(2).equals("d");
    double value = isDouble ? Double.parseDouble(digits) : Float.parseFloat(digits);
    if (Double.isInfinite(value) && !digits.endsWith("Infinity")) {
      throw isDouble
          ? in.expectedAt(start, "a number that fits in a float64", "write infd for infinity")
          : in.expectedAt(start, "a number that fits in a float32", "add the suffix d for 64 bits");
    }
    return isDouble ? new Value.Float64(value) : new Value.Float32((float) value);
  }

  static double float64(Cursor in) {
    return ((Value.Float64) real(in, /* wide= */ true)).value();
  }

  private static Value nanWithBits(Cursor in, boolean wide) {
    String help = "write nan, or all its bits, as in nan(0xffc00000)";
    int start = in.mark();
    String word = in.word();
    Matcher hex = BITS.matcher(word);
    if (hex.matches()) {
      in.expect(')', help);
      long bits = HexFormat.fromHexDigitsToLong(word.substring(2));
      boolean isDouble = hex.group(1) != null;
      if (isDouble && Double.isNaN(Double.longBitsToDouble(bits))) {
        return new Value.Float64(Double.longBitsToDouble(bits));
      }
      if (!isDouble && !wide && Float.isNaN(Float.intBitsToFloat((int) bits))) {
        return new Value.Float32(Float.intBitsToFloat((int) bits));
      }
    }
    throw in.expectedAt(start, "the bits of a NaN", help);
  }

  private static String nonFinite(double value) {
    if (Double.isNaN(value)) {
      return "nan";
    }
    return value > 0 ? "inf" : "-inf";
  }
}
