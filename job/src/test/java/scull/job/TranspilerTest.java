package scull.job;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static scull.ir.testing.Sketch.SGD;
import static scull.ir.testing.Sketch.training;

import com.google.common.base.Strings;
import com.google.common.collect.Iterables;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.Var;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.testing.Sketch;
import scull.passes.Role;
import scull.plan.model.Source;
import scull.plan.yaml.JobYaml;

final class TranspilerTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      sgd     |                                        | "SparseNaiveSGDRule" naive { learning_rate: 0.1 initial_range: 0.5
      adagrad |                                        | "StdAdaGradSGDRule" adagrad { learning_rate: 0.1;initial_range: 0.5
      adam    | {beta1: 0.8, beta2: 0.95, epsilon: 0.001} | "SparseAdamSGDRule" adam { learning_rate: 0.1;beta1_decay_rate: 0.8;beta2_decay_rate: 0.95;ada_epsilon: 0.001
      """)
  void theUsersRuleReachesTheServers(String type, String attributes, String fields) {
    String tables =
        tables(
            transpile(
                "tables: {emb: {rule: " + type + "}}",
                training(SGD.replace("sgd", type) + Strings.nullToEmpty(attributes))));
    assertThat(tables).contains(fields.split(";")).contains("embedx_dim: 7");
    assertThat(
            Pattern.compile("\\w+SGDRule")
                .matcher(tables)
                .results()
                .map(rule -> rule.group())
                .distinct())
        .hasSize(1);
  }

  @Test
  void tableSettingsReachTheServers() {
    assertThat(
            tables(
                transpile(
                    "tables: {emb: {shards: 6, learning_rate: 0.25, entry: {count_filter: 5}, eviction: {after_unseen_epochs: 3}}}",
                    training(SGD))))
        .contains(
            "shard_num: 6",
            "learning_rate: 0.25",
            "embedx_threshold: 5",
            "delete_after_unseen_days: 3.0");
  }

  @Test
  void aRemoteTablesOptimizerStateLeavesTheTrainer() {
    Role trainer =
        transpile(
                "tables: {emb: {rule: adam}}",
                training(
                    "ParamOut: emb, Moment1Out: state = adam(Param: emb, Grad: emb@GRAD, Moment1: state, LearningRate: lr)"))
            .roles()
            .get(0);
    assertThat(Iterables.concat(trainer.main().root().vars(), trainer.startup().root().vars()))
        .map(Var::name)
        .contains("emb", "lr")
        .doesNotContain("state", "emb@GRAD");
  }

  @Test
  void noAddedOpTouchesAUsersVariableThatIsNamedLikeScullsOwn() {
    Role trainer =
        transpile("", training(SGD) + "print(In: [scull.steps, scull.one_show])").roles().get(0);
    assertThat(
            trainer
                .main()
                .allOps()
                .filter(op -> !op.type().equals("print"))
                .flatMap(op -> Stream.concat(op.inputNames().stream(), op.outputNames().stream())))
        .contains("scull1.steps")
        .noneMatch(name -> name.startsWith("scull."));
  }

  @Test
  void refusesWhatIsNoLocalTrainingProgram() {
    assertThatThrownBy(() -> transpile("", "y = mul(X: x, Y: w)"))
        .hasMessageContaining("has no loss");
    assertThatThrownBy(() -> transpile("", "y = mul(X: x, Y: w) {op_role: 256}"))
        .hasMessageContaining("updates no parameter");
    assertThatThrownBy(() -> transpile("", training(SGD) + "send(X: y)"))
        .hasMessageContaining("already rewritten");
  }

  private static Job transpile(String yaml, String text) {
    Sketch sketch = Sketch.of(text);
    return Transpiler.transpile(
        List.of(Source.of(sketch.main(), sketch.startup())),
        JobYaml.parse(yaml, "job.yaml").build(),
        new Diagnostics());
  }

  private static String tables(Job job) {
    return job.files().get("tables.pbtxt").toStringUtf8().replaceAll("\\s+", " ");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      py_func         | write the function with Paddle's ops
      c_allreduce_sum | before Fleet
      pull_box_sparse | sparse_embedding
      """)
  void anOpThatCannotRunIsRefusedByName(String type, String remedy) {
    assertThatThrownBy(() -> transpile("", "z = " + type + "(X: x)\n" + training(SGD)))
        .hasMessageContainingAll("unrunnable-op", "cannot run " + type, "op 0", remedy);
  }
}
