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
      Out: m, Total_weight: t = nll_loss(X: y, Label: i) {reduction: "mean"};loss = assign(X: m) | false
      loss = nll_loss(X: y, Label: i) {reduction: "sum"};loss = assign(X: loss) | true
      s = reduce_sum(X: y);loss = scale(X: s)                                  | true
      """)
  void tellsSummedLossesFromMeans(String loss, boolean sums) {
    Plan plan = plan(TWO_IN_SYNC, training("is_sparse: true", loss.replace(';', '\n'), SGD));
    assertThat(plan.programs().get(0).batchUse().sums()).isEqualTo(sums);
    assertThat(told()).isEmpty();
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
  void onlyTheTablesRuntimeCombinesTotals() {
    String loss = "m = mean(X: y)\ns = reduce_sum(X: y)\nloss = sum(X: [m, s])";
    String text = training("is_sparse: true", loss, SGD);

    assertThat(plan(TWO_IN_SYNC, text).verdicts()).map(Verdict::fidelity).containsOnly(EXACT);
    assertThat(told()).isEmpty();
    assertThat(planClassic("{mode: sync, trainers: 2, runtime: classic}", text).plan().verdicts())
        .map(Verdict::fidelity)
        .containsOnly(APPROXIMATE);
    assertThat(told()).contains("sum adds a mean and a sum", "use --runtime tables");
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

  private static String culprit(ProgramPlan program) {
    return program
        .coupling()
        .map(found -> program.model().flow().op(found.op()).type())
        .orElse(null);
  }
}
