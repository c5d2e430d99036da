package scull.passes.push;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.passes.PassAssert.assertThatPass;

import com.google.common.collect.ImmutableList;
import java.util.List;
import org.junit.jupiter.api.Test;
import scull.ir.Op;
import scull.ir.op.RemoteOps;
import scull.ir.testing.Sketch;
import scull.passes.PassAssert;

final class PushGradientsTest {
  private static final PassAssert PUSHING =
      assertThatPass(PushGradients::new).given("tables: {emb: {rule: sgd}}");
  private static final String TWO_SLOTS =
      """
      a = lookup_table(Ids: i, W: emb) {is_sparse: true, FIRST}
      b = lookup_table(Ids: i2, W: emb) {is_sparse: true, SECOND}
      W@GRAD: g = lookup_table_grad(Ids: i, W: emb, Out@GRAD: da) {is_sparse: true, FIRST}
      W@GRAD: g2 = lookup_table_grad(Ids: i2, W: emb, Out@GRAD: db) {is_sparse: true, SECOND}
      emb@GRAD = sum(X: [g, g2]) {op_role: 1}
      """
          + Sketch.SGD;

  @Test
  void onePushReplacesTheGradientsTheirSumAndTheOptimizer() {
    PUSHING
        .rewrites(twoSlots("slot: 3", "slot: 4"))
        .to(
            """
        a = lookup_table(Ids: i, W: emb)
        b = lookup_table(Ids: i2, W: emb)
        scull.constant_0 = fill_constant() {shape: [0L, 8L]}
        Outputs: [da, db, scull.constant_0] = distributed_push_sparse(Ids: [i, i2, scull.no_ids], Shows: scull.one_show, Clicks: scull.no_click) {
            table_id: 0, size: 8, slots: [3, 4, 0], padding_idx: -1L, use_cvm_op: false}
        """);
  }

  @Test
  void theSlotThatCancelsTheBatchFactorIsEmpty() {
    PUSHING
        .rewrites(twoSlots("", ""))
        .toStartup(
            """
        emb = uniform_random()
        lr = fill_constant()
        scull.one_show = fill_constant() {value: 1.0}
        scull.no_click = fill_constant() {value: 0.0}
        scull.no_ids = fill_constant() {shape: [0L, 1L]}
        """);
  }

  @Test
  void eachPaddingHasItsPushAndPaddingRowsStillTrain() {
    List<Op> pushes =
        PUSHING.rewrites(twoSlots("padding_idx: 0", "padding_idx: -1")).ops(RemoteOps.PUSH);
    assertThat(pushes).extracting(push -> push.integer("padding_idx", 99)).containsExactly(0L, -1L);
    assertThat(RemoteOps.gradients(pushes.get(0))).containsExactly("da");
    assertThat(RemoteOps.gradients(pushes.get(1))).containsExactly("db", "scull.matmul_v2_0");
  }

  @Test
  void aSlotThatStopsItsGradientIsNotPushed() {
    List<Op> pushes =
        PUSHING
            .rewrites(
                "b = lookup_table(Ids: i2, W: emb) {is_sparse: true}\n"
                    + Sketch.training(Sketch.SGD))
            .ops(RemoteOps.PUSH);
    assertThat(pushes).map(RemoteOps::ids).containsExactly(ImmutableList.of("i", "scull.no_ids"));
  }

  @Test
  void aFrozenTableIsNotPushed() {
    PUSHING
        .rewrites(twoSlots("", "").replace(Sketch.SGD, ""))
        .to(
            """
        a = lookup_table(Ids: i, W: emb)
        b = lookup_table(Ids: i2, W: emb)
        """);
  }

  @Test
  void anEntryHoldsForItsOwnTableOnly() {
    List<Op> pushes =
        PUSHING
            .rewrites(
                """
        var show: float32[-1, 1] feed
        var click: int64[-1, 1] feed
        seen = print(In: [show, click])
        """
                    + twoSlots("entry: \"show_click_entry:show:click\"", "")
                    + "\n"
                    + Sketch.training(Sketch.SGD).replace("emb", "emb2"))
            .ops(RemoteOps.PUSH);
    assertThat(pushes)
        .map(push -> RemoteOps.tableId(push) + " " + push.input("Shows") + push.input("Clicks"))
        .containsExactly("0 [show][scull.cast_0]", "1 [scull.one_show][scull.no_click]");
  }

  @Test
  void rowsThatGoToCvmCarryCounts() {
    assertThat(
            PUSHING
                .rewrites(
                    Sketch.training(Sketch.SGD)
                        .replace("y = mul(X: a,", "Y: c = cvm(X: a, CVM: x)\ny = mul(X: c,"))
                .ops(RemoteOps.PUSH))
        .map(push -> push.flag("use_cvm_op"))
        .containsExactly(true);
  }

  @Test
  void copiesAGradientThatIsOverwrittenBeforeThePush() {
    PassAssert.Result result =
        PUSHING.rewrites(
            twoSlots("", "")
                .replace("W@GRAD: g2", "da = relu_grad(X: db)\nW@GRAD: g2")
                .replace("W@GRAD: g =", "da = relu_grad(X: a)\nW@GRAD: g ="));
    result.toInclude(
        """
        da = relu_grad(X: a)
        scull.assign_0 = assign(X: da)
        da = relu_grad(X: db)
        """);
    assertThat(result.ops(RemoteOps.PUSH))
        .flatMap(RemoteOps::gradients)
        .containsExactly("scull.assign_0", "db");
  }

  @Test
  void clipsTheMergedRowsOfTheBatch() {
    PassAssert.Result result =
        PUSHING.rewrites(
            Sketch.training(
                """
        clipped = clip_by_norm(X: emb@GRAD) {max_norm: 2.0, op_role: 2}
        ParamOut: emb = sgd(Param: emb, Grad: clipped, LearningRate: lr)"""));
    result.toInclude(
        """
        emb@GRAD = scatter_nd_add(X: scull.fill_constant_batch_size_like_0, Index: scull.reshape_4, Updates: scull.batch.rows.emb)
        clipped = clip_by_norm(X: emb@GRAD) {max_norm: 2.0}
        ParamOut: w = sgd(Param: w, Grad: w@GRAD, LearningRate: lr)
        """);
    assertThat(result.ops(RemoteOps.PUSH)).flatMap(RemoteOps::gradients).containsExactly("clipped");
  }

  @Test
  void appliesAScheduledRateBeforeThePush() {
    PassAssert.Result result =
        PUSHING
            .given("schedule: {type: exponential, gamma: 0.5}\ntables: {emb: {rule: sgd}}")
            .rewrites(Sketch.training(Sketch.SGD));
    result.toInclude(
        """
        scull.elementwise_mul_0 = elementwise_mul(X: scull.constant_0, Y: lr)
        scull.elementwise_mul_1 = elementwise_mul(X: a@GRAD, Y: scull.elementwise_mul_0)
        """);
    assertThat(result.ops(RemoteOps.PUSH))
        .flatMap(RemoteOps::gradients)
        .containsExactly("scull.elementwise_mul_1");
  }

  private static String twoSlots(String first, String second) {
    return TWO_SLOTS.replace("FIRST", first).replace("SECOND", second);
  }
}
