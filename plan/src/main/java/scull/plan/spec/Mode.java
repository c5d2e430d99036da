package scull.plan.spec;

import com.google.common.base.Ascii;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import scull.ir.Api;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.diagnostic.Wording;

/** How trainers keep in step with each other. */
@Api
public enum Mode {
  /** Nobody waits. */
  ASYNC,
  /** Every step is one step on the combined batch. */
  SYNC,
  /** Like async, but no trainer gets more than a bounded number of steps ahead. */
  HALF_ASYNC,
  /** Trainers train whole copies, and exchange their changes every few steps. */
  GEO;

  /** The refusal of Fleet's federated mode, however it is asked for. */
  public static final DiagnosticType FL_MODE =
      DiagnosticType.error(
          "fl-mode",
          "FL (federated) mode needs a build of Paddle that is not published",
          "choose async, sync, half-async or geo");

  private static final DiagnosticType UNKNOWN_MODE =
      DiagnosticType.error("unknown-mode", "there is no mode \"%s\"", "%2$s The modes are %3$s");

  /**
   * The mode with this label, in any case and with either a hyphen or an underscore.
   *
   * @throws UsageException for FL mode, or an unknown name
   */
  public static Mode parse(String text) {
    String label = Ascii.toLowerCase(text.strip()).replace('_', '-');
    if (label.equals("fl") || label.equals("fl-ps")) {
      throw new UsageException(FL_MODE.with());
    }
    List<String> labels = Arrays.stream(values()).map(Mode::label).toList();
    if (!labels.contains(label)) {
      throw new UsageException(
          UNKNOWN_MODE.with(text, Wording.suggestion(label, labels), String.join(", ", labels)));
    }
    return values()[labels.indexOf(label)];
  }

  /** Whether trainers wait for each other between steps, which Paddle's C++ loop cannot do. */
  public boolean waitsBetweenSteps() {
    return this == SYNC || this == HALF_ASYNC;
  }

  /** The spelling on the command line and in files. */
  public String label() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
