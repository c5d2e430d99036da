package scull.plan.metric;

import com.google.common.collect.Streams;
import java.util.Optional;
import java.util.stream.Stream;
import scull.plan.spec.MetricSpec.Better;
import scull.plan.spec.MetricSpec.Kind;

/**
 * One figure that evaluation reports, with all that it takes to compute it.
 *
 * @param prediction for a mean or a sum, its variable
 * @param ignore the label of a sample that has none
 * @param column the one that counts, of each variable that has several
 * @param logits whether a sigmoid or a softmax is still to be applied to the prediction
 * @param classes whether the prediction's last axis has a score for each class
 * @param top how many of the likeliest classes count as the answer
 * @param wholeBatch whether a mean's variable describes its whole batch, as a loss does
 */
public record Metric(
    String name,
    Kind kind,
    String prediction,
    Optional<String> label,
    Optional<String> group,
    Optional<String> mask,
    Optional<String> weight,
    Optional<Long> ignore,
    Optional<Long> column,
    boolean logits,
    boolean classes,
    long top,
    boolean wholeBatch,
    Optional<Better> better) {
  /** With no mask, weight or other setting. */
  public static Metric plain(
      String name, Kind kind, String prediction, Optional<String> label, boolean classes) {
    return new Metric(
        name,
        kind,
        prediction,
        label,
        Optional.empty(),
        Optional.empty(),
        Optional.empty(),
        Optional.empty(),
        Optional.empty(),
        false,
        classes,
        1,
        false,
        Optional.empty());
  }

  /**
   * The prediction and the label of an AUC. A training program that has them must not change them.
   */
  public Stream<String> ranked() {
    return kind == Kind.AUC ? Stream.concat(Stream.of(prediction), label.stream()) : Stream.empty();
  }

  /** What evaluation must compute for it. */
  public Stream<String> variables() {
    return Streams.concat(
        Stream.of(prediction), label.stream(), group.stream(), mask.stream(), weight.stream());
  }
}
