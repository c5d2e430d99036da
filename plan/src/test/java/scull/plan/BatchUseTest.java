package scull.plan;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.ir.testing.Sketch.SGD;
import static scull.ir.testing.Sketch.training;
import static scull.plan.Verdict.Fidelity.APPROXIMATE;
import static scull.plan.Verdict.Fidelity.EXACT;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.Op;
import scull.ir.op.Optimizer;
import scull.plan.model.BatchUse;
import scull.plan.model.Model;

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
      loss = nll_loss(X: y, Label: i) {reduction: "mean"};loss = assign(X: loss) | false
      loss = nll_loss(X: y, Label: i) {reduction: "sum"};loss = assign(X: loss) | true
      var k: int32[1];s = reduce_sum(X: y);n = shape(Input: y);k = slice(Input: n) {axes: [0], starts: [0], ends: [1]};loss = elementwise_div(X: s, Y: k) | false
      var k: int32[1];s = reduce_sum(X: y);n = shape(Input: y);k = slice(Input: n) {axes: [0], starts: [-1], ends: [2]};loss = elementwise_div(X: s, Y: k) | true
      s = reduce_sum(X: y);loss = scale(X: s)                                  | true
      s = reduce_sum(X: y);n = shape(Input: y);loss = elementwise_div(X: s, Y: n) | false
      """)
  void tellsSummedLossesFromMeans(String loss, boolean sums) {
    Plan plan = plan(TWO_IN_SYNC, training("is_sparse: true", loss.replace(';', '\n'), SGD));
    assertThat(plan.programs().get(0).batchUse().sums()).isEqualTo(sums);
    assertThat(told()).isEmpty();
  }

  /** Each row makes {@code z} from {@code y}, and ends with the op that ties the batch together. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          z = softmax(X: y) {axis: -1}                                          |
          z = softmax(X: y) {axis: 0}                                           | softmax
          z = roll(X: y) {axis: int64[]}                                        | roll
          z = cumsum(X: y) {axis: 1, flatten: true}                             | cumsum
          z = slice(Input: y) {axes: [0, 1], starts: [0, 1], ends: [2147483647, 2]} |
          z = slice(Input: y) {axes: [0, 1], starts: [0, 1], ends: [8, 2]}      | slice
          both = concat(X: [y, x]) {axis: 0};z, rest = split(X: both) {axis: 0} |
          z, rest = split(X: y) {axis: 0}                                       | split
          z = gather(X: y, Index: i)                                            |
          k = randperm();z = gather(X: y, Index: k)                             | gather
          var t: float32[8, -1];t = transpose2(X: y);z = softmax(X: t) {axis: 0} |
          var t: float32[8, -1];t = transpose2(X: y);z = softmax(X: t)          | softmax
          var x: float32[32, 8] feed;z = flip(X: x) {axis: [0]}                 | flip
          Out: z, W_Out: w = hierarchical_sigmoid(X: y, W: w, Label: i)         |
          var x: float32[20, -1] feed;z = flip(X: x) {axis: [0]}                |
          var t: float32[-1, -1];t = exp(X: y);z = reduce_sum(X: t) {dim: [0]}  | reduce_sum
          var z: float32[];z = never_seen(X: y)                                 | never_seen
          var z: float32[1, 8, 8];z = matmul_v2(X: y, Y: w)                     |
          var z: float32[-1, -1, 8];z = elementwise_sub(X: y, Y: x)             | elementwise_sub
          var n: int32[2];n = shape(Input: y);z = elementwise_div(X: y, Y: n)   | elementwise_div
          z = nll_loss(X: y, Label: i, Weight: w) {reduction: "mean"}           | nll_loss
          """)
  void namesTheOpThatTiesABatchTogether(String ops, String culprit) {
    ProgramPlan program =
        plan(
                TWO_IN_SYNC,
                training("is_sparse: true", ops.replace(';', '\n') + "\nloss = mean(X: z)", SGD))
            .programs()
            .get(0);

    assertThat(culprit(program)).isEqualTo(culprit);
  }

  /** Each row has the batch size that the only feed declares, and the shape that is flipped. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          32 | 32, -1, 8 | 0 | true
          32 | -1, 8     | 0 | true
          32 | 32, -1, 8 | 1 | false
          32 | -1, 32, 8 | 0 | false
          1  | 1, -1, 8  | 1 | false
          1  | -1, 8     | 0 | false
          """)
  void anUnknownLengthIsNotTakenForADeclaredBatch(int size, String shape, int axis, boolean mixes) {
    String ops = "z = flip(X: t) {axis: [" + axis + "]}\nloss = mean(X: z)";

    assertThat(batchUse(size, shape, ops).coupling().isPresent()).isEqualTo(mixes);
  }

  /** Each row divides a sum by one extent of this shape. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          1  | 1, 8     | 0 | false
          1  | 5, 1, 8  | 1 | false
          32 | 5, 32, 8 | 1 | false
          -1 | 1, 8, 8  | 0 | false
          -1 | ''       | 0 | false
          32 | 32, 8    | 1 | true
          -1 | 5, -1, 8 | 0 | true
          """)
  void aSumOverWhatMayBeTheBatchSizeIsAMean(int size, String shape, int axis, boolean sums) {
    String ops =
        """
        var k: int32[1]
        s = reduce_sum(X: t)
        n = shape(Input: t)
        k = slice(Input: n) {axes: [0], starts: [%d], ends: [%d]}
        loss = elementwise_div(X: s, Y: k)"""
            .formatted(axis, axis + 1);

    assertThat(batchUse(size, shape, ops).sums()).isEqualTo(sums);
  }

  private BatchUse batchUse(int size, String shapeOfT, String loss) {
    String start =
        "var i: int64[%d, 1] feed\nvar t: float32[%s]\nt = reshape2(X: y)\n"
            .formatted(size, shapeOfT);
    return plan(TWO_IN_SYNC, training("", start + loss, SGD)).programs().get(0).batchUse();
  }

  /** Each row follows the table's update, and ends with the op through which the batch leaks. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          w@GRAD = tanh(X: w@GRAD)                                      |
          lr = assign(X: fed_rate)                                      |
          state = scale(X: state)                                       |
          state = mean(X: y)                                            | mean
          lr = scale(X: loss)                                           | sgd
          Y@GRAD: w@GRAD = mul_grad(X: emb, Y: w, Out@GRAD: loss@GRAD)  | sgd
          """)
  void namesAWayRoundTheCombinedGradient(String ops, String culprit) {
    String loss = "z = elementwise_sub(X: y, Y: state)\nloss = mean(X: z)";
    ProgramPlan program = plan(TWO_IN_SYNC, training("", loss, SGD + "\n" + ops)).programs().get(0);

    assertThat(culprit(program)).isEqualTo(culprit);
  }

  @ParameterizedTest
  @ValueSource(strings = {"w@GRAD = tanh(X: w@GRAD)", "w@GRAD = clip(X: w@GRAD) {op_role: 1}"})
  void whatReworksAGradientBelongsToTheUpdate(String op) {
    Model model =
        plan(TWO_IN_SYNC, training(op + "\nshown = abs(X: w@GRAD)\n" + SGD))
            .programs()
            .get(0)
            .model();

    assertThat(model.main().allOps().filter(Optimizer::isUpdate))
        .flatMap(Op::outputNames)
        .containsExactly("w@GRAD", "emb", "w");
  }

  @Test
  void classicTrainersWeighTooLateForErrorClipping() {
    String text =
        training(SGD).replace("W@GRAD: emb", "a@GRAD = clip(X: a@GRAD) {op_role: 1}\nW@GRAD: emb");

    assertThat(plan(TWO_IN_SYNC, text).verdicts()).map(Verdict::fidelity).containsOnly(EXACT);
    assertThat(planClassic(TWO_IN_SYNC, text).plan().verdicts())
        .map(Verdict::fidelity)
        .containsOnly(APPROXIMATE);
    assertThat(told()).contains("the backward pass clips gradients", "(clip)");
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

  /** Each row pools this shape along one axis, and then takes the mean. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          32 | 32, -1, 8 | 1 | false
          32 | -1, 32, 8 | 0 | false
          32 | 5, 32, 8  | 0 | false
          1  | 1, -1, 8  | 1 | false
          -1 | 5, -1, 8  | 0 | false
          32 | 160, 32   | 1 | false
          32 | -1, 32    | 1 | false
          32 | 32, -1, 8 | 0 | true
          -1 | 5, -1, 8  | 1 | true
          """)
  void aSumOverStepsIsNoSumOverTheBatch(int size, String shape, int axis, boolean sums) {
    String ops = "z = reduce_sum(X: t) {dim: [" + axis + "]}\nloss = mean(X: z)";

    assertThat(batchUse(size, shape, ops).sums()).isEqualTo(sums);
  }

  private static String culprit(ProgramPlan program) {
    return program
        .batchUse()
        .coupling()
        .map(found -> program.model().flow().op(found.op()).type())
        .orElse(null);
  }
}
