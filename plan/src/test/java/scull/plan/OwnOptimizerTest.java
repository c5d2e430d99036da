package scull.plan;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.ir.testing.Sketch.SGD;
import static scull.ir.testing.Sketch.training;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.op.RowStart;
import scull.plan.facts.Deviation;
import scull.plan.facts.Holding;
import scull.plan.facts.RowFormat;

/** When trainers run the model's own optimizer on remote rows, and what still differs then. */
final class OwnOptimizerTest extends Planning {
  private static final String LAZY_ADAM =
      """
      var m: float32[100, 8] persistable
      var v: float32[100, 8] persistable
      ParamOut: emb, Moment1Out: m, Moment2Out: v = adam(Param: emb, Grad: emb@GRAD, LearningRate: lr, \
      Moment1: m, Moment2: v, Beta1Pow: state1, Beta2Pow: state2) {lazy_mode: true}""";

  private static List<Deviation.Kind> deviations(Plan plan) {
    return plan.verdicts().stream()
        .filter(verdict -> verdict.parameter().equals("emb"))
        .flatMap(verdict -> verdict.differences().stream())
        .map(difference -> difference.deviation().kind())
        .toList();
  }

  private static RowFormat format(Plan plan) {
    return plan.sparse().get(0).format().orElseThrow();
  }

  @ParameterizedTest
  @ValueSource(strings = {"", TWO_IN_SYNC, "mode: half-async", SCHEDULE})
  void aHashedTableUnderLazyAdamIsExactAndIsNotFilled(String yaml) {
    Plan plan = plan(yaml, training(HASHED, MEAN, LAZY_ADAM));
    assertThat(deviations(plan)).isEmpty();
    assertThat(plan.sparse().get(0).seeded()).isFalse();
    assertThat(plan.sparse().get(0).storedWidth()).isEqualTo(1 + 3 * 8);
    assertThat(format(plan).start()).isEqualTo(new RowStart(RowStart.Kind.UNIFORM, 0, 0.5));
  }

  @ParameterizedTest
  @CsvSource({"4, 1, 2", "2, 2, 2", "5, 1, 1", "2, 3, 1", "256, 1, 1"})
  void beyondFourWritersAdamsRowsKeepNoMomentum(int trainers, int threads, int states) {
    Plan plan = plan("{trainers: " + trainers + ", threads: " + threads + "}", training(LAZY_ADAM));
    assertThat(format(plan).state()).hasSize(states);
    assertThat(deviations(plan))
        .isEqualTo(states == 2 ? List.of() : List.of(Deviation.Kind.NO_MOMENTUM));
  }

  @ParameterizedTest
  @CsvSource({"async, 16, ROW_STATE", "async, 17, SERVER_RULE", "sync, 17, ROW_STATE"})
  void beyondSixteenWritersTheServersApplyAdagrad(String mode, int trainers, Holding holding) {
    String adagrad =
        """
        var m: float32[100, 8] persistable
        ParamOut: emb, MomentOut: m = adagrad(Param: emb, Grad: emb@GRAD, LearningRate: lr, Moment: m)""";
    Plan plan = plan("{mode: " + mode + ", trainers: " + trainers + "}", training(adagrad));
    assertThat(plan.sparse().get(0).holding()).isEqualTo(holding);
  }

  @Test
  void syncTrainersKeepMomentumHoweverManyTheyAre() {
    assertThat(deviations(plan("{mode: sync, trainers: 64}", training(LAZY_ADAM)))).isEmpty();
  }

  @Test
  void onlySyncModeCatchesUpAndOnlyWithLinearDecay() {
    String linear = training(HASHED, MEAN, DECAY + SGD);
    assertThat(format(plan(TWO_IN_SYNC, linear)).catchUp()).isEqualTo(RowFormat.CatchUp.LINEAR);
    assertThat(deviations(plan(TWO_IN_SYNC, linear))).isEmpty();
    assertThat(deviations(plan("", linear))).containsExactly(Deviation.Kind.ABSENT_ROWS);
    String bySign =
        linear.replace(
            "shrunk = scale(X: emb)", "s = sign(X: emb) {op_role: 2}\nshrunk = scale(X: s)");
    assertThat(deviations(plan(TWO_IN_SYNC, bySign))).containsExactly(Deviation.Kind.ABSENT_ROWS);
  }

  @Test
  void aSmallTableThatCannotCatchUpStaysExactOnTheTrainers() {
    assertThat(plan(TWO_IN_SYNC, training(DECAY + LAZY_ADAM)).sparse()).isEmpty();
    assertThat(told()).contains("adam with weight decay", "no formula makes up");
  }

  @ParameterizedTest
  @ValueSource(strings = {"rule: adam", "learning_rate: 0.5", "embedx_threshold: 3"})
  void someSettingsAskForARuleOfTheServers(String setting) {
    Plan plan = plan("tables: {emb: {" + setting + "}}", training(LAZY_ADAM));
    assertThat(plan.sparse().get(0).holding()).isEqualTo(Holding.SERVER_RULE);
  }

  @ParameterizedTest
  @ValueSource(strings = {"count_filter: 2", "probability: 0.5"})
  void admissionIsAllThatDiffersUnderAnEntry(String entry) {
    Plan plan = plan("tables: {emb: {entry: {" + entry + "}}}", training(LAZY_ADAM));
    assertThat(format(plan).counting().admits()).isTrue();
    assertThat(deviations(plan)).containsExactly(Deviation.Kind.ADMISSION);
  }

  @Test
  void anEntryKeepsASmallTableOnTheServers() {
    Plan plan = plan("tables: {emb: {entry: {count_filter: 2}}}", training(DECAY + SGD));
    assertThat(deviations(plan))
        .containsExactly(Deviation.Kind.ABSENT_ROWS, Deviation.Kind.ADMISSION);
  }

  @Test
  void seedFillsTheTableInThePlaceOfAStart() {
    Plan plan = plan("tables: {emb: {seed: true}}", training(LAZY_ADAM));
    assertThat(plan.sparse().get(0).seeded()).isTrue();
    assertThat(format(plan).start()).isEqualTo(RowStart.ZEROS);
  }
}
