package scull.plan.spec;

import com.google.common.base.Ascii;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Where a stage runs. A label without an index means the first device of its kind. */
public record Device(Kind kind, int index) {
  public static final Device CPU = new Device(Kind.CPU, 0);

  private static final Pattern LABEL = Pattern.compile("(cpu|gpu|xpu)(?::(\\d{1,4}))?");

  /** The kinds that Paddle's heter trainer knows. */
  public enum Kind {
    CPU,
    GPU,
    XPU;

    public String label() {
      return Ascii.toLowerCase(name());
    }
  }

  /**
   * Reads a label such as {@code gpu:1}. Paddle has one CPU place, so there the index is dropped.
   */
  public static Optional<Device> parse(String label) {
    Matcher parts = LABEL.matcher(Ascii.toLowerCase(label));
    if (!parts.matches()) {
      return Optional.empty();
    }
    Kind kind = Kind.valueOf(Ascii.toUpperCase(parts.group(1)));
    return Optional.of(
        new Device(
            kind,
            kind == Kind.CPU || parts.group(2) == null ? 0 : Integer.parseInt(parts.group(2))));
  }

  public boolean isCpu() {
    return kind == Kind.CPU;
  }

  public String label() {
    return index == 0 ? kind.label() : kind.label() + ":" + index;
  }
}
