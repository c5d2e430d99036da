package scull.plan.spec;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.UsageException;
import scull.plan.yaml.JobYaml;

class JobSpecChecksTest {
  private static List<Diagnostic> check(JobSpec.Builder job) {
    Diagnostics diagnostics = new Diagnostics();
    JobSpecChecks.check(job.build(), diagnostics);
    return diagnostics.all();
  }

  @Test
  void refusesCountsOutOfRange() {
    assertThat(check(JobSpec.builder().servers(0).trainers(10_001).threads(1_024)))
        .extracting(Diagnostic::message)
        .containsExactly(
            "servers is 0, which is out of range", "trainers is 10001, which is out of range");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          k_steps: 5               | async      | k_steps has no effect
          max_lead: 5              | sync       | max_lead has no effect
          threads: 2               | sync       | runs one thread
          threads: 2               | half-async | runs one thread
          worker: hogwild          | async      | stale
          worker: downpour-lite    | geo        | overwrite
          worker: downpour-lite    | sync       | cannot wait
          worker: downpour-sgd     | async      | by itself
          worker: downpour-sgd-opt | async      | by itself
          worker: section          | geo        | published
          worker: heter-section    | async      | stages
          """)
  void warnsOfWhatTheFinalModeIgnores(String yaml, String mode, String expected) {
    assertThat(check(JobYaml.parse(yaml, "job.yaml").mode(Mode.parse(mode))))
        .singleElement()
        .extracting(Diagnostic::render)
        .asString()
        .startsWith("warning")
        .contains(expected, "job.yaml:1");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          k_steps: 5            | geo
          k_steps: 0            | sync
          max_lead: 5           | half-async
          threads: 1            | sync
          threads: 2            | async
          worker: hogwild       | geo
          worker: downpour-lite | async
          """)
  void acceptsWhatSuitsTheMode(String yaml, String mode) {
    JobSpec.Builder job = JobYaml.parse(yaml, "job.yaml").mode(Mode.parse(mode));
    assertThat(check(job.environment(Map.of("CPU_NUM", "8")))).isEmpty();
  }

  @Test
  void cpuNumIsOnlyADefault() {
    assertThat(JobSpec.builder().environment(Map.of("CPU_NUM", "8")).build().threads())
        .isEqualTo(8);
    assertThat(JobSpec.builder().environment(Map.of("CPU_NUM", "")).build().threads()).isEqualTo(1);
    JobSpec.Builder faulty = JobSpec.builder().environment(Map.of("CPU_NUM", "all"));
    assertThatThrownBy(faulty::build)
        .isInstanceOf(UsageException.class)
        .hasMessageContaining("CPU_NUM");
    assertThat(faulty.threads(2).build().threads()).isEqualTo(2);
  }

  @Test
  void theModeFlagRefusesFlByName() {
    assertThatThrownBy(() -> Mode.parse("fl"))
        .isInstanceOf(UsageException.class)
        .hasMessageContaining("not published");
  }
}
