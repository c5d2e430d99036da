package scull.passes.sync;

import java.util.List;
import org.junit.jupiter.api.Test;
import scull.passes.PassAssert;

final class CombineTotalsTest {
  private static final String TWO_IN_SYNC = "{mode: sync, trainers: 2}";
  private static final PassAssert COMBINING =
      PassAssert.assertThatPass(CombineTotals::new).given(TWO_IN_SYNC);

  private static final String MEAN_AND_SUM =
      """
      var m: float32[]
      var s: float32[]
      y = mul(X: x, Y: w)
      m = mean(X: y)
      half = scale(X: m)
      s = reduce_sum(X: y)
      loss = elementwise_add(X: half, Y: s) {op_role: 256}
      loss@GRAD = fill_constant() {op_role: 257}
      X@GRAD: m@GRAD, Y@GRAD: s@GRAD = elementwise_add_grad(Out@GRAD: loss@GRAD)
      X@GRAD: one = reduce_sum_grad(X: y, Out@GRAD: s@GRAD)
      X@GRAD: other = mean_grad(X: y, Out@GRAD: m@GRAD)
      Y@GRAD: w@GRAD = mul_grad(X: x, Y: w, Out@GRAD: [one, other])
      ParamOut: w = sgd(Param: w, Grad: w@GRAD, LearningRate: lr)
      """;

  @Test
  void totalsMeetOnceOnTheWayForwardAndOnceOnTheWayBack() {
    new PassAssert(plan -> List.of(new CombineTotals(plan), new SplitSyncStep(plan)), TWO_IN_SYNC)
        .rewrites(MEAN_AND_SUM.replace("_grad(Out@GRAD: loss", "_grad(X: half, Out@GRAD: loss"))
        .to(
            """
            y = mul(X: x, Y: w)
            m = mean(X: y)
            s = reduce_sum(X: y)
            loss@GRAD = fill_constant()
            loss@GRAD = elementwise_mul(X: loss@GRAD, Y: scull.batch_share)
            Out: m, Share: scull.share_0 = mean_over_trainers(X: m, Elements: y)
            s = sum_over_trainers(X: s)
            half = scale(X: m)
            loss = elementwise_add(X: half, Y: s)
            X@GRAD: m@GRAD, Y@GRAD: s@GRAD = elementwise_add_grad(X: half, Out@GRAD: loss@GRAD)
            s@GRAD = sum_over_trainers(X: s@GRAD)
            m@GRAD = sum_over_trainers(X: m@GRAD, Share: scull.share_0)
            X@GRAD: one = reduce_sum_grad(X: y, Out@GRAD: s@GRAD)
            X@GRAD: other = mean_grad(X: y, Out@GRAD: m@GRAD)
            Y@GRAD: w@GRAD = mul_grad(X: x, Y: w, Out@GRAD: [one, other])
            ParamOut: w = sgd(Param: w, Grad: w@GRAD, LearningRate: lr)
            """);
  }

  @Test
  void skipsTheOpsOnWhatAMaskLeavesWhileThatIsNothing() {
    COMBINING
        .rewrites(
            """
            var loss: float32[]
            Y: kept = masked_select(X: x, Mask: i)
            y = square(X: kept)
            loss = reduce_sum(X: y) {op_role: 256}
            loss@GRAD = fill_constant() {op_role: 257}
            X@GRAD: y@GRAD = reduce_sum_grad(X: y, Out@GRAD: loss@GRAD)
            Y@GRAD: w@GRAD = mul_grad(X: x, Y: w, Out@GRAD: y@GRAD)
            ParamOut: w = sgd(Param: w, Grad: w@GRAD, LearningRate: lr)
            """)
        .toInclude(
            """
            y = square(X: kept) {scull_unless_empty: "kept"}
            loss = reduce_sum(X: y) {scull_unless_empty: "y"}
            X@GRAD: y@GRAD = reduce_sum_grad(X: y, Out@GRAD: loss@GRAD) {scull_unless_empty: "y"}
            """);
  }

  @Test
  void leavesWhatItCannotOrNeedNotMend() {
    String body = MEAN_AND_SUM.substring(MEAN_AND_SUM.indexOf("y = mul"));

    COMBINING.given("mode: sync").leaves(body);
    COMBINING.leaves(body.replace("s = reduce_sum", "s = mean"));
    COMBINING.leaves(body.replace("m = mean(X: y)", "Y: n = batch_norm(X: y)\nm = mean(X: n)"));
  }
}
