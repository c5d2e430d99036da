package scull.plan;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static scull.ir.testing.Sketch.SGD;
import static scull.ir.testing.Sketch.training;
import static scull.plan.Verdict.Fidelity.APPROXIMATE;
import static scull.plan.Verdict.Fidelity.EXACT;

import com.google.common.collect.ImmutableList;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.Op;
import scull.ir.testing.Sketch;
import scull.plan.facts.Holding;
import scull.plan.facts.Home;
import scull.plan.model.Feed;
import scull.plan.model.Model;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;

/** What the planner finds in a model, and what it makes of several programs and job.yaml. */
final class PlannerTest extends Planning {
  @Test
  void sgdIsExactAndNeedsNoWord() {
    Plan plan = plan("", training(SGD));
    assertThat(plan.verdicts())
        .containsExactly(
            new Verdict("emb", new Home(Home.Kind.SPARSE_TABLE, 0), ONLY_ROWS, ImmutableList.of()),
            new Verdict(
                "w",
                new Home(Home.Kind.DENSE_TABLE, 1),
                "ops read all of it, so each trainer holds a copy",
                ImmutableList.of()));
    assertThat(plan.sparse().get(0).holding()).isEqualTo(Holding.ROW_STATE);
    assertThat(plan.sparse().get(0).seeded()).isFalse();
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

  @Test
  void sgdFollowsAScheduleFromJobYamlOrFromOps() {
    String counted =
        "state = increment(X: state) {op_role: 16}\nrate = exp(X: state) {op_role: 16}\n";
    for (Plan plan :
        List.of(
            plan(SCHEDULE + "\ntables: {emb: {rule: sgd}}", training(SGD)),
            plan(
                "tables: {emb: {rule: sgd}}", training(counted + SGD.replace(": lr", ": rate"))))) {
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
  void classicServersHaveNoUseForAnyOfATablesServerSettings() {
    String yaml = "runtime: classic\ntables:\n  emb:\n    seed: false\n    shards: 4\n    width: 8";

    assertThat(planClassic(yaml, training(SGD)).remote()).containsOnlyKeys("emb");
    assertThat(diagnostics.all())
        .map(found -> found.location() + " " + found.message())
        .containsExactly(
            "job.yaml:5 tables.emb.shards has no effect on the classic runtime",
            "job.yaml:4 tables.emb.seed has no effect on the classic runtime");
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
}
