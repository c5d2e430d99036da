package scull.passes.sync;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.passes.sync.Exchange.Combination.FIRST;
import static scull.passes.sync.Exchange.Combination.JOIN;
import static scull.passes.sync.Exchange.Combination.SUM;

import java.util.List;
import org.junit.jupiter.api.Test;
import scull.ir.testing.Sketch;
import scull.passes.PassAssert;
import scull.passes.push.PushGradients;

final class SplitSyncStepTest {
  private static final PassAssert SPLITTING =
      new PassAssert(
          plan -> List.of(new PushGradients(plan), new SplitSyncStep(plan)),
          "mode: sync\ntables: {emb: {rule: sgd}}");

  @Test
  void weightsAMeanLossAndPushesLast() {
    PassAssert.Result result = SPLITTING.rewrites(Sketch.training(Sketch.SGD));
    result.to(
        """
        a = lookup_table(Ids: i, W: emb) {scull_segment: "compute"}
        y = mul(X: a, Y: w)
        loss = mean(X: y)
        loss@GRAD = fill_constant()
        loss@GRAD = elementwise_mul(X: loss@GRAD, Y: scull.batch_share)
        X@GRAD: a@GRAD, Y@GRAD: w@GRAD = mul_grad(X: a, Y: w, Out@GRAD: loss@GRAD) {scull_segment: "compute"}
        ParamOut: w = sgd(Param: w, Grad: w@GRAD, LearningRate: lr) {scull_segment: "update"}
        scull.constant_0 = fill_constant() {scull_segment: "push"}
        Outputs: [a@GRAD, scull.marker.rows.0, scull.constant_0] = distributed_push_sparse(
            Ids: [i, scull.marker.ids.0, scull.no_ids], Shows: scull.one_show, Clicks: scull.no_click) {scull_segment: "push"}
        """);
    assertThat(exchanges(result)).containsExactly(new Exchange("w@GRAD", SUM));
  }

  @Test
  void doesNotWeightASummedLoss() {
    assertThat(
            SPLITTING
                .rewrites(Sketch.training("is_sparse: true", "loss = reduce_sum(X: y)", Sketch.SGD))
                .ops("elementwise_mul"))
        .isEmpty();
  }

  @Test
  void clipsTheGradientOfTheCombinedBatch() {
    PassAssert.Result result =
        SPLITTING.rewrites(
            Sketch.training(
                """
        w@GRAD = clip(X: w@GRAD) {op_role: 2}
        emb@GRAD = clip(X: emb@GRAD) {op_role: 2}
        """
                    + Sketch.SGD));
    assertThat(result.ops("clip")).hasSize(2).allMatch(Segment.UPDATE::holds);
    assertThat(exchanges(result))
        .containsExactlyInAnyOrder(
            new Exchange("w@GRAD", SUM),
            new Exchange("scull.batch.ids.emb", JOIN),
            new Exchange("scull.batch.rows.emb", JOIN));
  }

  @Test
  void aRateFromTheDataIsTheSameOnAllTrainers() {
    assertThat(
            exchanges(
                SPLITTING.rewrites(
                    Sketch.training(Sketch.SGD)
                        .replace("w@GRAD, LearningRate: lr", "w@GRAD, LearningRate: fed_rate"))))
        .containsExactly(new Exchange("w@GRAD", SUM), new Exchange("fed_rate", FIRST));
  }

  @Test
  void aCounterThatTheLossReadsRunsEarly() {
    PassAssert.Result result =
        SPLITTING.rewrites(
            "state = increment(X: state) {op_role: 16}\n"
                + Sketch.training(
                    "is_sparse: true",
                    "z = elementwise_mul(X: y, Y: state)\nloss = mean(X: z)",
                    Sketch.SGD));
    result.toInclude("state = increment(X: state) {scull_segment: \"compute\"}");
  }

  private static List<Exchange> exchanges(PassAssert.Result result) {
    return Exchange.findAll(result.role().main(), result.plan().names());
  }
}
