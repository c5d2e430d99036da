package scull.plan.spec;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.UsageException;
import scull.plan.yaml.JobYaml;

class CommunicatorFlagsTest {
  private static final String QUEUE = "communicator_send_queue_size";
  private static final String MERGE = "communicator_max_merge_var_num";

  private final Diagnostics diagnostics = new Diagnostics();

  private Map<String, String> resolve(String yaml, Map<String, String> environment) {
    return CommunicatorFlags.resolve(
        JobYaml.parse(yaml, "job.yaml").build(), environment, diagnostics);
  }

  @Test
  void asyncHasEveryFlag() {
    assertThat(resolve("", Map.of("CPU_NUM", "3")))
        .isEqualTo(
            Map.of(
                MERGE,
                "3",
                QUEUE,
                "3",
                "communicator_independent_recv_thread",
                "1",
                "communicator_min_send_grad_num_before_recv",
                "3",
                "communicator_thread_pool_size",
                "5",
                "communicator_send_wait_times",
                "5",
                "communicator_is_sgd_optimizer",
                "1"));
    assertThat(diagnostics.all()).isEmpty();
  }

  @Test
  void statedThreadsPlayThePartOfCpuNum() {
    assertThat(resolve("threads: 2", Map.of("CPU_NUM", "3"))).containsEntry(QUEUE, "2");
  }

  @Test
  void theEnvironmentBeatsTheFileWhichBeatsKSteps() {
    assertThat(
            resolve(
                "k_steps: 7\ncommunicator: {send_queue_size: 8, thread_pool_size: 2}",
                Map.of("FLAGS_" + QUEUE, "9")))
        .isEqualTo(
            Map.of(
                MERGE,
                "7",
                QUEUE,
                "9",
                "communicator_thread_pool_size",
                "2",
                "communicator_send_wait_times",
                "5"));
    assertThat(diagnostics.all())
        .extracting(Diagnostic::code)
        .containsExactly("communicator-flag-unused", "communicator-flag-unused");
  }

  @ParameterizedTest
  @ValueSource(strings = {"sync", "half-async"})
  void waitingModesForceTwoValues(String mode) {
    assertThat(
            resolve(
                "mode: " + mode + "\ncommunicator: {send_queue_size: 8}",
                Map.of("CPU_NUM", "2", "FLAGS_" + MERGE, "9")))
        .hasSize(4)
        .containsEntry(MERGE, "2")
        .containsEntry(QUEUE, "2");
    assertThat(diagnostics.all())
        .extracting(Diagnostic::code, Diagnostic::location)
        .containsExactly(
            tuple("communicator-flag-forced", "the environment variable FLAGS_" + MERGE),
            tuple("communicator-flag-forced", "job.yaml:2"));
  }

  @Test
  void warnsOfFlagsWithoutEffect() {
    resolve("communicator: {send_wait_times: 1}", Map.of());
    resolve("mode: geo", Map.of("FLAGS_communicator_is_sgd_optimizer", "False"));
    resolve("mode: geo", Map.of("FLAGS_communicator_send_que_size", "1"));
    assertThat(diagnostics.all())
        .extracting(Diagnostic::message)
        .containsExactly(
            "communicator_send_wait_times has no effect in async mode",
            "communicator_is_sgd_optimizer has no effect in geo mode",
            "FLAGS_communicator_send_que_size names no flag that Scull passes on");
  }

  @ParameterizedTest
  @ValueSource(strings = {"0", "many", "1.5"})
  void refusesImpossibleValues(String value) {
    assertThatThrownBy(() -> resolve("mode: geo", Map.of("FLAGS_" + QUEUE, value)))
        .isInstanceOf(UsageException.class)
        .hasMessageContaining("FLAGS_" + QUEUE);
  }
}
