package scull.plan.facts;

import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;

/** The update rules that servers have for a row. */
public enum RuleKind {
  SGD,
  ADAM,
  ADAGRAD;

  public static Optional<RuleKind> labelled(String label) {
    return Arrays.stream(values()).filter(kind -> kind.label().equals(label)).findFirst();
  }

  /** The spelling in job.yaml and job.json. */
  public String label() {
    return name().toLowerCase(Locale.ROOT);
  }
}
