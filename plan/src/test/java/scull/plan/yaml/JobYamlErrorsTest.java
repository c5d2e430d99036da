package scull.plan.yaml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.ScullException;
import scull.ir.diagnostic.UsageException;

class JobYamlErrorsTest {
  private static List<Diagnostic> errors(String text) {
    ScullException thrown =
        catchThrowableOfType(ScullException.class, () -> JobYaml.parse(text, "job.yaml"));
    assertThat(thrown).isExactlyInstanceOf(ScullException.class);
    return thrown.diagnostics();
  }

  @Test
  void reportsEveryErrorInTheOrderOfTheFile() {
    List<Diagnostic> errors =
        errors(
            """
            tables:
              emb:
                widht: 8
                rule: adgrad
            servers: two
            servers: 2
            """);
    assertThat(errors)
        .extracting(Diagnostic::render)
        .containsExactly(
            "error[config-key]: tables.emb has no setting \"widht\"\n  at job.yaml:3\n  help: did you mean \"width\"?",
            "error[config-choice]: tables.emb.rule cannot be \"adgrad\"\n  at job.yaml:4\n  help: did you mean \"adagrad\"?",
            "error[config-value]: servers cannot be \"two\"\n  at job.yaml:5\n  help: write a whole number from 1 to 10000",
            "error[config-duplicate]: servers is already stated on line 5\n  at job.yaml:6\n  help: remove one of them");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          trainer: 2 | did you mean "trainers"?
          version: 2 | write 1
          runtime: table | did you mean "tables"?
          mode: asink | did you mean "async"?
          mode: FL | error[fl-mode]
          is_fl_ps_mode: true | error[fl-mode]
          a_sync: false, k_steps: 3 | is no mode
          a_sync: true, k_steps: -1 | k_steps cannot be "-1"
          a_sync: maybe, mode: sync | true or false
          mode: sync, a_sync: true | mode is sync, but a_sync chooses async
          mode: geo, a_sync: true | mode is geo, but a_sync chooses async
          mode: geo, k_steps: 0 | mode is geo, but k_steps chooses async
          mode: async, k_steps: 3 | mode is async, but k_steps chooses geo
          k_steps: 3, a_sync_configs: {k_steps: 4} | already stated
          a_sync_configs: {ksteps: 4} | did you mean "k_steps"?
          servers: 0 | from 1 to 10000
          servers: 1.5 | a whole number
          servers: 1e999999999 | a whole number
          servers: [2] | cannot be a list
          servers: | cannot be empty
          feeds: {a: b} | cannot be a mapping
          feeds: [a, [b]] | cannot be a list
          feeds: [a, b, a] | lists "a" twice
          tables: [emb] | cannot be a list
          tables: {"": {}} | write a name as the key
          tables: {e: {}, e: {}} | already stated
          tables: {a: &a {}, e: {<<: *a, width: 1, width: 2}} | already stated
          tables: {e: {learning_rate: .nan}} | 0 or more
          tables: {e: {learning_rate: 1e39}} | 0 or more
          tables: {e: {learning_rate: "0,1"}} | 0 or more
          tables: {e: {eviction: {decay: 2}}} | at most 1
          tables: {e: {entry: {probability: 0}}} | above 0
          tables: {e: {entry: {show: s}}} | needs "click"
          tables: {e: {entry: {probability: 1, count_filter: 2}}} | exactly one kind
          local_sparse: e, remote_sparse: e | remote_sparse contradicts local_sparse
          local_sparse: e, tables: {e: {placement: server}} | contradicts local_sparse
          schedule: {gamma: 0.5} | needs "type"
          schedule: {type: cosin, T_max: 3} | did you mean "cosine"?
          schedule: {type: exponential} | needs "gamma"
          schedule: {type: cosine, T_max: 3, gamma: 1} | no setting "gamma"
          schedule: {type: piecewise, boundaries: [2, 2], values: [1, 1, 1]} | rising
          schedule: {type: piecewise, boundaries: [2], values: [1]} | needs 2 values, but has 1
          schedule: &s {type: cosine, T_max: 3}, schedules: {r: *s} | contradicts schedule
          communicator: {send_que_size: 2} | did you mean "send_queue_size"?
          communicator: {send_queue_size: 2, communicator_send_queue_size: 2} | already stated
          communicator: {thread_pool_size: 0} | from 1 to
          worker: hogwlid | did you mean "hogwild"?
          worker: {type: hogwild, local_tables: [e]} | no setting "local_tables"
          worker: {type: section, stages: 2, stage: 2} | from 0 to 1
          worker: {type: section, stages: two, stage: 1} | worker.stages cannot be
          worker: {type: heter-section, stages: 3, stage_trainers: [1, 1]} | stages is 3
          """)
  void namesTheFault(String keys, String expected) {
    assertThat(errors("# first line\n{" + keys + " }"))
        .singleElement()
        .extracting(Diagnostic::render)
        .asString()
        .contains(expected, "at job.yaml:2");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "mode: sync\nfeeds: [a",
        "tables:\n\temb: {}",
        "mode: sync\nloss: *nowhere",
        "mode: sync\n---\nmode: geo",
        "mode: sync\n<<: 3",
        "mode: sync\ntables: &a {<<: *a}",
        "mode: sync\nschedule: &a {type: warmup, after: *a}"
      })
  void brokenYamlIsWrongUsage(String text) {
    assertThatThrownBy(() -> JobYaml.parse(text, "job.yaml"))
        .isInstanceOf(UsageException.class)
        .hasMessageContaining("at job.yaml:2");
  }

  @Test
  void refusesANumberOfEndlessDigitsUnread() {
    assertThat(errors("servers: " + "0".repeat(400) + "2"))
        .extracting(Diagnostic::code)
        .containsExactly("config-value");
  }

  @Test
  void doesNotRepeatAHugeKeyInEveryError() {
    assertThat(errors("tables:\n  ? " + "k".repeat(10_000) + "\n  : {a: 1, b: 2}"))
        .hasSize(2)
        .allMatch(error -> error.message().length() < 300);
  }

  @Test
  void survivesAnyDepth() {
    assertThatThrownBy(() -> JobYaml.parse("feeds: " + "[".repeat(50_000), "job.yaml"))
        .isInstanceOf(UsageException.class);
    StringBuilder chain = new StringBuilder("chain:\n- &s0 0.1\n");
    for (int i = 1; i <= 100; i++) {
      chain.append(
          "- &s%d {type: warmup, warmup_steps: 1, start_lr: 0, end_lr: 1, after: *s%d}\n"
              .formatted(i, i - 1));
    }
    assertThat(errors(chain + "schedule: *s100"))
        .extracting(Diagnostic::code)
        .contains("config-schedule");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      0.1 * epoch        | has "epoch" where it needs a number, step
      min(step)          | has ")" where it needs ","
      where(step, 1, 2)  | where it needs ">="
      (step              | ends where it needs ")"
      step step          | where it needs an operator
      """)
  void aFaultyFormulaIsNamed(String formula, String words) {
    assertThatThrownBy(
            () -> JobYaml.parse("schedule: {type: formula, rate: '" + formula + "'}", "job.yaml"))
        .hasMessageContainingAll("config-schedule", words);
  }

  @ParameterizedTest
  @ValueSource(strings = {"(", "-", "1+"})
  void aFormulaHasALimitedDepth(String level) {
    assertThatThrownBy(
            () ->
                JobYaml.parse(
                    "schedule: {type: formula, rate: '" + level.repeat(500) + "1'}", "job.yaml"))
        .hasMessageContaining("nests more than 90 deep");
  }
}
