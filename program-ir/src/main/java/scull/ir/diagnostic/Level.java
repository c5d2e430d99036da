package scull.ir.diagnostic;

import java.util.Locale;

/** How much a diagnostic matters. */
public enum Level {
  /** Worth knowing; the job is still what the user wrote. */
  NOTICE,
  WARNING,
  ERROR;

  public String label() {
    return name().toLowerCase(Locale.ROOT);
  }
}
