package scull.plan;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static scull.ir.testing.Sketch.SGD;
import static scull.ir.testing.Sketch.training;
import static scull.plan.Verdict.Fidelity.APPROXIMATE;
import static scull.plan.Verdict.Fidelity.EXACT;

import com.google.common.collect.ImmutableList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.Op;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.testing.Sketch;
import scull.plan.model.Feed;
import scull.plan.model.Model;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;
import scull.plan.yaml.JobYaml;

/** Where each parameter lives, and what the user is told of it. */
final class PlannerTest {
  private static final String ONLY_ROWS =
      "only sparse lookups read it, so only the rows of each batch travel";
  private static final String ADAM = SGD.replace("sgd", "adam");
  private static final String MOMENTUM = SGD.replace("sgd", "momentum");
  private static final String MEAN = "loss = mean(X: y)";
  private static final String HASHED =
      "is_sparse: true, is_distributed: true, table_class: \"MemorySparseTable\"";
  private static final String SCHEDULE = "schedule: {type: exponential, gamma: 0.5}";
  private static final String TWO_IN_SYNC = "{mode: sync, trainers: 2}";
  private static final String DECAY =
      "shrunk = scale(X: emb) {scale: 0.01, op_role: 2}\nemb@GRAD = sum(X: [emb@GRAD, shrunk]) {op_role: 2}\n";

  private final Diagnostics diagnostics = new Diagnostics();

  @Test
  void sgdIsExactAndNeedsNoWord() {
    Plan plan = plan("", training(SGD));
    assertThat(plan.verdicts())
        .containsExactly(
            new Verdict("emb", "sparse table 0", ONLY_ROWS, ImmutableList.of()),
            new Verdict(
                "w",
                "dense table 1",
                "ops read all of it, so each trainer holds a copy",
                ImmutableList.of()));
    assertThat(plan.sparse().get(0).rule()).contains(new ServerRule.Sgd(0.1));
    assertThat(plan.sparse().get(0).seeded()).isTrue();
    assertThat(told()).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "momentum",
        "adam",
        "adamw",
        "adagrad",
        "adamax",
        "lars_momentum",
        "rmsprop",
        "decayed_adagrad",
        "ftrl",
        "never_seen"
      })
  void denseParametersAreExactUnderAnyOptimizer(String type) {
    assertThat(plan(TWO_IN_SYNC, training(SGD).replace("w = sgd", "w = " + type)).verdicts())
        .hasSize(2)
        .allMatch(verdict -> verdict.fidelity() == EXACT);
  }

  @ParameterizedTest
  @ValueSource(strings = {"adam", "adagrad"})
  void theNearestServerRuleIsAWarningAndUnderStrictAnError(String type) {
    String text = training(SGD.replace("sgd", type));
    assertThat(plan("", text).verdicts())
        .map(Verdict::fidelity)
        .containsExactly(APPROXIMATE, EXACT);
    assertThat(told()).startsWith("warning[approximate]: \"emb\"");
    assertRefused("strict: true", text, "error[approximate]: \"emb\"");
  }

  @Test
  void aTableGetsItsOwnRate() {
    Plan plan =
        plan(
            "",
            training(
                "own = scale(X: lr) {scale: 2.0, op_role: 2}\n" + SGD.replace(": lr", ": own")));
    assertThat(plan.sparse().get(0).rule()).contains(new ServerRule.Sgd(0.2));
    assertThat(plan.verdicts().get(0).fidelity()).isEqualTo(EXACT);
  }

  @Test
  void sgdFollowsAScheduleFromJobYamlOrFromOps() {
    String counted =
        "state = increment(X: state) {op_role: 16}\nrate = exp(X: state) {op_role: 16}\n";
    for (Plan plan :
        List.of(
            plan(SCHEDULE, training(SGD)),
            plan("", training(counted + SGD.replace(": lr", ": rate"))))) {
      assertThat(plan.sparse().get(0).rule()).contains(new ServerRule.Sgd(1));
      assertThat(plan.programs().get(0).pushes())
          .containsEntry("emb", new Push(1, true, false, Optional.empty()));
      assertThat(plan.perTrainer()).isEmpty();
    }
    assertThat(told()).isEmpty();
  }

  @Test
  void aPythonSchedulerThatJobYamlDoesNotStateIsNamed() {
    Sketch sketch = Sketch.of(training(SGD));
    Source source =
        new Source(
            "main",
            sketch.main(),
            sketch.startup(),
            Optional.empty(),
            ImmutableList.of(),
            ImmutableList.of(),
            Optional.of("NoamDecay"));
    assertThat(Planner.plan(List.of(source), JobSpec.builder().build(), diagnostics).verdicts())
        .map(Verdict::fidelity)
        .containsExactly(APPROXIMATE, APPROXIMATE);
    assertThat(told()).contains("NoamDecay", "state the schedule in job.yaml");
  }

  @Test
  void aScheduleMustSayWhichOfTwoRatesItDrives() {
    assertRefused(
        SCHEDULE, training(SGD.replace(": lr", ": lr2")), "several rates: lr2, lr", "job.yaml:1");
  }

  static Stream<Arguments> beyondTheServers() {
    return Stream.of(
        Arguments.of("", MOMENTUM, "no rule for momentum"),
        Arguments.of("", DECAY + SGD, "weight decay"),
        Arguments.of(
            "", SGD.replace("sgd", "adamw") + " {with_decay: true, coeff: 0.01}", "weight decay"),
        Arguments.of(SCHEDULE, ADAM, "cannot follow a rate schedule"),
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
                      new Verdict("emb", "dense table 0", verdict.reason(), ImmutableList.of()));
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
                MOMENTUM
                    + " {op_callstack: [\"File \\\"/home/me/net.py\\\", line 42\", \"File \\\"/x/site-packages/paddle/a.py\\\", line 7\"]}");
    assertRefused(
        "",
        text,
        "error[unsupported]: \"emb\"",
        "op 6 (momentum), built at net.py:42",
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
    assertThat(plan("remote_sparse: [emb]", training(DECAY + SGD)).verdicts().get(0).fidelity())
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
        .contains(new Verdict("emb", "sparse table 0", ONLY_ROWS, ImmutableList.of()));
  }

  @Test
  void hashedKeysAreApproximateUnlessMarkedBounded() {
    String text = training(HASHED, MEAN, SGD);
    assertThat(plan("tables: {emb: {bounded: true}}", text).sparse().get(0).seeded()).isTrue();
    assertThat(told()).isEmpty();
    assertThat(plan("", text).sparse().get(0).seeded()).isFalse();
    assertThat(told()).contains("warning[approximate]", "keys are hashed", "bounded: true");
  }

  @Test
  void geoSaysWhatItCostsAndRefusesHashedKeys() {
    String text = training(HASHED, MEAN, SGD);
    assertThat(plan("{mode: geo, tables: {emb: {bounded: true}}}", text).verdicts())
        .contains(
            new Verdict(
                "emb",
                "geo table 0",
                "in geo mode each trainer trains a copy, and only changed rows travel",
                ImmutableList.of()));
    assertThat(told()).contains("notice[geo-memory]", "3.1 KiB");
    assertRefused("mode: geo", text, "error[unsupported]", "64-bit hashes", "bounded: true");
  }

  @Test
  void jobYamlIsCheckedAgainstTheProgram() {
    assertRefused(
        "tables:\n  emb:\n    width: 11\n  embb:\n    shards: 4",
        training(SGD),
        "has width 8 in the program, but job.yaml gives it 11\n  at job.yaml:3",
        "at job.yaml:4\n  help: did you mean \"emb\"?");
    assertRefused("keep: [los]", training(SGD), "did you mean \"loss\"?");
    assertRefused("feeds: [i, y]", training(SGD), "\"y\" cannot be a feed");
  }

  @Test
  void programsShareTableIds() {
    String join = "b = lookup_table(Ids: i, W: emb2) {is_sparse: true}\n" + training(SGD);
    String update =
        training(SGD).replace("w@", "w2@").replaceAll("\\bw\\b", "w2")
            + "c = lookup_table(Ids: i, W: emb2) {is_sparse: true}";
    Plan plan = plan("", join, update);
    assertThat(plan.sparse()).map(SparseTable::name).containsExactly("emb2", "emb");
    assertThat(plan.programs())
        .map(program -> program.sparse().get("emb").id())
        .containsExactly(1, 1);
    assertThat(plan.programs())
        .map(program -> program.trainedDense().get(0).id())
        .containsExactly(2, 3);
  }

  @Test
  void programsMustAgreeOnAParametersShape() {
    assertThatThrownBy(() -> plan("", training(SGD), withRows(7) + training(SGD)))
        .hasMessageContainingAll("parameter-conflict", "[100, 8]", "[7, 8]");
  }

  @Test
  void eachParameterCanHaveItsOwnDenseTable() {
    String text = training("", MEAN, SGD);
    assertThat(plan("", text).dense()).map(DenseTable::size).containsExactly(808L);
    assertThat(plan("dense_tables: per-parameter", text).dense())
        .map(DenseTable::size)
        .containsExactly(800L, 8L);
  }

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

  @Test
  void newNamesAvoidTheUsers() {
    assertThat(plan("", training(SGD) + "scull.steps = relu(X: scull1.x)").names().prefix())
        .isEqualTo("scull2.");
  }

  @Test
  void anOptimizerInABranchStillMakesAParameter() {
    String branch =
        """
        var v: float32[8, 1] persistable
        var g: float32[8, 1]
        z = mul(X: a, Y: v)
        g = mul_grad(X: a) {op_role: 1}
        conditional_block(Cond: loss) {sub_block: block 1}
        block 1 parent 0 {
          %s
          ParamOut: v = sgd(Param: v, Grad: g, LearningRate: lr)
        }
        """;
    assertThat(plan(TWO_IN_SYNC, training(SGD) + branch.formatted("")).dense().get(0).parameters())
        .containsExactlyInAnyOrder("w", "v");
    assertRefused(
        TWO_IN_SYNC,
        training(SGD) + branch.formatted("g = mul_grad(X: a) {op_role: 1}"),
        "conditional_block both computes gradients and applies them");
  }

  @Test
  void whatAFeedOpOrAReaderWritesIsAFeed() {
    Model model =
        plan(
                "",
                "var queue: reader\nvar extra: float32[-1, 3]\nqueue = create_py_reader()\nextra = read(Reader: queue)\nunused = relu(X: extra)\n"
                    + training(SGD))
            .programs()
            .get(0)
            .model();
    assertThat(model.feeds()).map(Feed::name).contains("extra");
    assertThat(model.main().allOps()).map(Op::type).doesNotContain("read", "create_py_reader");
  }

  private static String withRows(int rows) {
    return "var emb: float32[" + rows + ", 8] persistable parameter\n";
  }

  private Plan plan(String yaml, String... programs) {
    return plan(diagnostics, yaml, programs);
  }

  private static Plan plan(Diagnostics diagnostics, String yaml, String... programs) {
    return Planner.plan(
        Stream.of(programs)
            .map(Sketch::of)
            .map(sketch -> Source.of(sketch.main(), sketch.startup()))
            .toList(),
        JobYaml.parse(yaml, "job.yaml").build(),
        diagnostics);
  }

  private static void assertRefused(String yaml, String program, String... words) {
    assertThatThrownBy(() -> plan(new Diagnostics(), yaml, program))
        .isInstanceOf(ScullException.class)
        .hasMessageContainingAll(words);
  }

  private String told() {
    return diagnostics.all().stream().map(Diagnostic::render).collect(joining("\n"));
  }
}
