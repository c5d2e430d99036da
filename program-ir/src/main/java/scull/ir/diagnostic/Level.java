package scull.ir.diagnostic;

import java.util.Locale;
import scull.ir.Api;

/** How much a diagnostic matters. */
@Api
public enum Level {
  /** Worth knowing; the job is still what the user wrote. */
  NOTICE,
  WARNING,
  ERROR;

  public String label() {
    return name().toLowerCase(Locale.ROOT);
  }
}
