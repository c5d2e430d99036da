package scull.passes.dense;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.passes.PassAssert.assertThatPass;

import org.junit.jupiter.api.Test;
import scull.passes.PassAssert;
import scull.plan.DenseTable;

final class DensePassesTest {
  private static final String OUT_OF_ORDER =
      """
      y = sum(X: [w, w2])
      ParamOut: w2 = momentum(Param: w2, Grad: g2)
      ParamOut: w = mystery(Param: w, Grad: g)
      """;
  private static final String DATA_NORM =
      """
      Y: y = data_norm(X: x, BatchSize: w_size) {summary_decay_rate: 0.5}
      BatchSize@GRAD: w_size@GRAD = data_norm_grad(X: x)
      ParamOut: w_size = sgd(Param: w_size, Grad: w_size@GRAD)
      """;

  @Test
  void keepsTheOptimizersAndSendsChangesInTableOrder() {
    assertThatPass(SendWeightChanges::new)
        .rewrites(OUT_OF_ORDER)
        .to(
            """
        scull.assign_0 = assign(X: scull.received.w)
        w = assign(X: scull.assign_0)
        scull.assign_1 = assign(X: scull.received.w2)
        w2 = assign(X: scull.assign_1)
        y = sum(X: [w, w2])
        ParamOut: w2 = momentum(Param: w2, Grad: g2)
        ParamOut: w = mystery(Param: w, Grad: g)
        scull.change.w = elementwise_sub(X: w, Y: scull.assign_0)
        scull.received.w = elementwise_add(X: scull.received.w, Y: scull.change.w)
        scull.change.w2 = elementwise_sub(X: w2, Y: scull.assign_1)
        scull.received.w2 = elementwise_add(X: scull.received.w2, Y: scull.change.w2)
        Out: [] = send(X: [scull.change.w, scull.change.w2]) {table_id: 0, send_varnames: ["dense_0"]}
        """);
  }

  @Test
  void sendsOnceForEachDenseTable() {
    assertThatPass(SendWeightChanges::new)
        .given("dense_tables: per-parameter")
        .rewrites(OUT_OF_ORDER)
        .toInclude(
            """
        Out: [] = send(X: scull.change.w) {table_id: 0}
        Out: [] = send(X: scull.change.w2) {table_id: 1}
        """);
  }

  @Test
  void doesNotSendFrozenWeights() {
    assertThatPass(SendWeightChanges::new).leaves("y = mul(X: x, Y: w)");
  }

  @Test
  void sendsDataNormStatisticsToASummaryTable() {
    PassAssert.Result result = assertThatPass(AccumulateSummaries::new).rewrites(DATA_NORM);
    result.to(
        """
        Y: y = data_norm(X: x, BatchSize: w_size)
        BatchSize@GRAD: w_size@GRAD = data_norm_grad(X: x)
        Out: [] = send(X: w_size@GRAD) {table_id: 0}
        """);
    assertThat(result.plan().dense()).map(DenseTable::summary).containsExactly(true);
  }

  @Test
  void syncTrainersAccumulateTheStatisticsThemselves() {
    assertThatPass(AccumulateSummaries::new)
        .given("mode: sync")
        .rewrites(DATA_NORM)
        .to(
            """
        Y: y = data_norm(X: x, BatchSize: w_size)
        BatchSize@GRAD: w_size@GRAD = data_norm_grad(X: x)
        scull.scale_0 = scale(X: w_size) {scale: 0.5}
        w_size = elementwise_add(X: scull.scale_0, Y: w_size@GRAD)
        """);
  }

  @Test
  void statisticsAreSentAsTheyWereBeforeClipping() {
    assertThatPass(AccumulateSummaries::new)
        .rewrites(
            DATA_NORM.replace(
                "ParamOut", "w_size@GRAD = clip(X: w_size@GRAD) {op_role: 2}\nParamOut"))
        .toInclude(
            """
        scull.assign_0 = assign(X: w_size@GRAD)
        w_size@GRAD = clip(X: w_size@GRAD)
        Out: [] = send(X: scull.assign_0)
        """);
  }
}
