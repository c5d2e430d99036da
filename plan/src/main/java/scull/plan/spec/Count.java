package scull.plan.spec;

import java.util.Locale;
import scull.ir.limit.Limit;

/** The whole numbers of a job. Each is at least 1, and has a limit that only a slip would pass. */
public enum Count {
  SERVERS(Limit.SERVERS.most()),
  TRAINERS(Limit.TRAINERS.most()),
  THREADS(Limit.THREADS.most()),
  K_STEPS(1_000_000),
  MAX_LEAD(1_000_000);

  private final int limit;

  Count(long limit) {
    this.limit = Math.toIntExact(limit);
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
