package scull.plan.spec;

import java.util.Locale;

/** The whole numbers of a job. Each is at least 1, and has a limit that only a slip would pass. */
public enum Count {
  SERVERS(10_000),
  TRAINERS(10_000),
  THREADS(1_024),
  K_STEPS(1_000_000),
  MAX_LEAD(1_000_000);

  private final int limit;

  Count(int limit) {
    this.limit = limit;
  }

  public int limit() {
    return limit;
  }

  /** The key in job.yaml. */
  public String key() {
    return name().toLowerCase(Locale.ROOT);
  }

  int of(JobSpec spec) {
    return switch (this) {
      case SERVERS -> spec.servers();
      case TRAINERS -> spec.trainers();
      case THREADS -> spec.threads();
      case K_STEPS -> spec.kSteps();
      case MAX_LEAD -> spec.maxLead();
    };
  }
}
