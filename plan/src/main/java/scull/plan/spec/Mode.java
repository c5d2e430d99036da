package scull.plan.spec;

import java.util.Locale;

/** How trainers keep in step with each other. */
public enum Mode {
  /** Nobody waits. */
  ASYNC,
  /** Every step is one step on the combined batch. */
  SYNC,
  /** Like async, but no trainer gets more than a bounded number of steps ahead. */
  HALF_ASYNC,
  /** Trainers train whole copies, and exchange their changes every few steps. */
  GEO;

  /** The spelling on the command line and in files. */
  public String label() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}
