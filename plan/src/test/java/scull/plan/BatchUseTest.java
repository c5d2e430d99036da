package scull.plan;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.ir.testing.Sketch.SGD;
import static scull.ir.testing.Sketch.training;
import static scull.plan.Verdict.Fidelity.APPROXIMATE;
import static scull.plan.Verdict.Fidelity.EXACT;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Whether the gradients of several trainers add up to that of their combined batch. */
final class BatchUseTest extends Planning {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      loss = mean(X: y)                                                        | false
      loss = reduce_sum(X: y)                                                  | true
      loss = square(X: y)                                                      | true
      s = reduce_sum(X: y) {dim: [1]};loss = mean(X: s)                        | false
      s = reduce_sum(X: y);loss = scale(X: s)                                  | true
      s = reduce_sum(X: y);n = shape(Input: y);loss = elementwise_div(X: s, Y: n) | false
      """)
  void tellsSummedLossesFromMeans(String loss, boolean sums) {
    Plan plan = plan(TWO_IN_SYNC, training("is_sparse: true", loss.replace(';', '\n'), SGD));
    assertThat(plan.programs().get(0).batchUse().sums()).isEqualTo(sums);
    assertThat(told()).isEmpty();
  }

  @Test
  void batchNormAndDropoutGetNoticesWithSeveralTrainers() {
    String text =
        training(
            "is_sparse: true",
            "Y: n, MeanOut: state = batch_norm(X: y, Mean: state)\nd = dropout(X: n)\nloss = mean(X: d)",
            SGD);
    assertThat(plan("mode: sync", text).verdicts()).map(Verdict::fidelity).containsOnly(EXACT);
    assertThat(told()).isEmpty();
    Plan plan = plan(TWO_IN_SYNC, text);
    assertThat(plan.verdicts()).map(Verdict::fidelity).containsOnly(APPROXIMATE);
    assertThat(plan.perTrainer()).containsExactly("state");
    assertThat(told())
        .contains(
            "notice[per-trainer-batch]: batch_norm",
            "notice[per-trainer-random]: dropout",
            "each trainer keeps its own state");
  }
}
