package scull.plan;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.ir.testing.Sketch.SGD;
import static scull.ir.testing.Sketch.training;
import static scull.plan.Verdict.Fidelity.APPROXIMATE;
import static scull.plan.Verdict.Fidelity.EXACT;

import com.google.common.collect.ImmutableList;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import scull.plan.facts.Home;

/** Where each embedding table lives, and what the user is told of it. */
final class TablePlannerTest extends Planning {
  @ParameterizedTest
  @ValueSource(strings = {"adam", "adagrad"})
  void aServerRuleIsAWarningAndUnderStrictAnError(String type) {
    String text = training(SGD.replace("sgd", type));
    String rule = "tables: {emb: {rule: " + type + "}}";
    assertThat(plan(rule, text).verdicts())
        .map(Verdict::fidelity)
        .containsExactly(APPROXIMATE, EXACT);
    assertThat(told()).startsWith("warning[approximate]: \"emb\"");
    assertRefused("strict: true\n" + rule, text, "error[approximate]: \"emb\"");
  }

  @Test
  void aTableGetsItsOwnRate() {
    Plan plan =
        plan(
            "tables: {emb: {rule: sgd}}",
            training(
                "own = scale(X: lr) {scale: 2.0, op_role: 2}\n" + SGD.replace(": lr", ": own")));
    assertThat(plan.sparse().get(0).rule()).contains(new ServerRule.Sgd(0.2));
    assertThat(plan.verdicts().get(0).fidelity()).isEqualTo(EXACT);
  }

  static Stream<Arguments> beyondTheServers() {
    return Stream.of(
        Arguments.of("", MOMENTUM, "only sync mode makes up"),
        Arguments.of("", SGD.replace("sgd", "lamb"), "no rule for lamb"),
        Arguments.of("", DECAY + SGD, "weight decay"),
        Arguments.of(
            "",
            SGD.replace("sgd", "adamw") + " {with_decay: true, coeff: 0.01}",
            "adamw also moves"),
        Arguments.of(SCHEDULE, ADAM, "adam also moves"),
        Arguments.of("", "tied = matmul_v2(X: a, Y: emb)\n" + SGD, "matmul_v2 needs all of it"),
        Arguments.of("local_sparse: [emb]", ADAM, "places it on the trainers"));
  }

  @ParameterizedTest
  @MethodSource("beyondTheServers")
  void anOrdinaryTableFallsBackToDenseWithANoticeOfTheTraffic(
      String yaml, String update, String why) {
    assertThat(plan(yaml, training(update)).verdicts())
        .anySatisfy(
            verdict -> {
              assertThat(verdict)
                  .isEqualTo(
                      new Verdict(
                          "emb",
                          new Home(Home.Kind.DENSE_TABLE, 0),
                          verdict.reason(),
                          ImmutableList.of()));
              assertThat(verdict.reason()).isNotEmpty();
              assertThat(told()).contains("because " + verdict.reason());
            });
    assertThat(told()).contains("notice[dense-embedding]", why, "3.1 KiB", "at every step");
  }

  @Test
  void anUnmarkedTableGetsANoticeOnlyIfItIsLarge() {
    assertThat(plan("", training("", MEAN, SGD)).sparse()).isEmpty();
    assertThat(told()).isEmpty();
    assertThat(plan("", withRows(1 << 20) + training("", MEAN, SGD)).sparse()).isEmpty();
    assertThat(told()).contains("32.0 MiB", "sparse=True");
  }

  @Test
  void unsupportedNamesTheOpTheSourceLineAndAWayOut() {
    String text =
        withRows(1 << 30)
            + training(
                SGD.replace("sgd", "lamb")
                    + " {op_callstack: [\"File \\\"/home/me/net.py\\\", line 42\", \"File \\\"/x/site-packages/paddle/a.py\\\", line 7\"]}");
    assertRefused(
        "",
        text,
        "error[unsupported]: \"emb\"",
        "op 6 (lamb), built at net.py:42",
        "\"rule: sgd\"");
  }

  @Test
  void theWayOutWorks() {
    assertThat(
            plan("tables: {emb: {rule: sgd}}", withRows(1 << 30) + training(MOMENTUM))
                .verdicts()
                .get(0)
                .fidelity())
        .isEqualTo(APPROXIMATE);
    assertThat(told()).contains("sgd in place of momentum");
  }

  @Test
  void decayOnTheServersIsApproximate() {
    assertThat(
            plan("tables: {emb: {rule: sgd}}", training(DECAY + SGD)).verdicts().get(0).fidelity())
        .isEqualTo(APPROXIMATE);
    assertThat(told()).contains("weight decay reaches only the rows of each batch");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "emb@GRAD = clip(X: emb@GRAD) {op_role: 2}",
        "emb@GRAD = clip_by_norm(X: emb@GRAD) {op_role: 2}",
        "var norm: float32[1]\nnorm = squared_l2_norm(X: emb@GRAD) {op_role: 2}\nemb@GRAD = elementwise_div(X: emb@GRAD, Y: norm) {op_role: 2}"
      })
  void aClippedTableStaysRemoteAndExact(String clipping) {
    assertThat(plan("", training(clipping + "\n" + SGD)).verdicts())
        .contains(
            new Verdict("emb", new Home(Home.Kind.SPARSE_TABLE, 0), ONLY_ROWS, ImmutableList.of()));
  }

  @Test
  void underARuleHashedKeysAreApproximateUnlessMarkedBounded() {
    String text = training(HASHED, MEAN, SGD);
    assertThat(plan("tables: {emb: {rule: sgd, bounded: true}}", text).sparse().get(0).seeded())
        .isTrue();
    assertThat(told()).isEmpty();
    assertThat(plan("tables: {emb: {rule: sgd}}", text).sparse().get(0).seeded()).isFalse();
    assertThat(told()).contains("warning[approximate]", "keys are hashed", "bounded: true");
  }

  @Test
  void geoSaysWhatItCostsAndRefusesHashedKeys() {
    String text = training(HASHED, MEAN, SGD);
    assertThat(plan("{mode: geo, tables: {emb: {bounded: true}}}", text).verdicts())
        .contains(
            new Verdict(
                "emb",
                new Home(Home.Kind.GEO_TABLE, 0),
                "in geo mode each trainer trains a copy, and only changed rows travel",
                ImmutableList.of()));
    assertThat(told()).contains("notice[geo-memory]", "3.1 KiB");
    assertRefused("mode: geo", text, "error[unsupported]", "64-bit hashes", "bounded: true");
  }

  @ParameterizedTest
  @CsvSource({"nce, Weight", "hierarchical_sigmoid, W", "fused_embedding_seq_pool, W", "gather, X"})
  void tellsOfALargeWeightThatAnotherOpReadsByRows(String type, String slot) {
    String program = "a = " + type + "(Ids: i, " + slot + ": emb)\n" + SGD;
    plan("", withRows(1000) + program);
    assertThat(told()).doesNotContain("dense-embedding");
    plan("", withRows(1 << 20) + program);
    assertThat(told()).contains("dense-embedding", "\"emb\"", type, "32.0 MiB", "at every step");
  }
}
