package scull.plan.spec;

import com.google.common.base.Ascii;
import java.util.Optional;

/**
 * One entry of {@code metrics} in job.yaml. What it leaves out is taken from the model's tasks.
 *
 * @param prediction for a mean or a sum, the variable under {@code of}
 * @param ignore the label of a sample that has none
 * @param top how many of the likeliest classes count as the answer
 */
public record MetricSpec(
    Kind kind,
    Optional<String> prediction,
    Optional<String> label,
    Optional<String> group,
    Optional<String> mask,
    Optional<String> weight,
    Optional<Long> ignore,
    Optional<Long> column,
    Optional<Boolean> logits,
    Optional<Long> top,
    Optional<Better> better) {
  public enum Kind {
    AUC,
    GROUP_AUC,
    LOG_LOSS,
    CALIBRATION,
    MAE,
    RMSE,
    ACCURACY,
    MEAN,
    SUM;

    public String label() {
      return Ascii.toLowerCase(name());
    }

    /** Whether it compares a prediction with a label. */
    public boolean compares() {
      return this != MEAN && this != SUM;
    }
  }

  /** Which way a mean or a sum improves. */
  public enum Better {
    HIGHER,
    LOWER
  }

  /** With nothing else stated. */
  public static MetricSpec of(Kind kind) {
    return new MetricSpec(
        kind,
        Optional.empty(),
        Optional.empty(),
        Optional.empty(),
        Optional.empty(),
        Optional.empty(),
        Optional.empty(),
        Optional.empty(),
        Optional.empty(),
        Optional.empty(),
        Optional.empty());
  }
}
