package scull.plan.yaml;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.diagnostic.ScullException;

/** What the keys mean is held against Paddle's optimizers, in launcher/tests/gradients. */
final class OptimizerKeysTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          adam | as in {type: sgd, learning_rate: 0.1}
          {learning_rate: 1} | optimizer needs "type"
          {type: adm} | did you mean "adam"?
          {type: adagrad} | optimizer needs "learning_rate"
          {type: sgd, learning_rate: -1} | a number that is 0 or more
          {type: sgd, learnin_rate: 1} | did you mean "learning_rate"?
          {type: sgd, beta1: 0.5} | has no setting "beta1"
          {type: adam, beta2: 1} | and below 1
          {type: adam, amsgrad: true} | unknown to Paddle 2.6.2
          {type: adamw, weight_decay: {l1: 1}} | weight_decay cannot be a mapping
          {type: sgd, weight_decay: 1, regularizer: 1} | already stated
          {type: sgd, weight_decay: {l1: 1, l2: 1}} | exactly one of l1, l2
          {type: sgd, grad_clip: 5} | {global_norm: 1}
          {type: sgd, grad_clip: {min: 2, max: 1}} | not below min
          {type: sgd, grad_clip: {norm: 0}} | above 0
          {type: sgd, groups: [{rate_factor: 2}]} | needs "parameters"
          {type: sgd, learning_rate: {type: cosine, T_max: 5}} | has no rate to start from
          {type: sgd, learning_rate: {type: piecewise, boundaries: [5], values: [1]}} | needs 2 values
          """)
  void aFaultIsNamedWithItsLine(String optimizer, String words) {
    assertThatThrownBy(() -> JobYaml.parse("optimizer: " + optimizer, "job.yaml"))
        .isExactlyInstanceOf(ScullException.class)
        .hasMessageContaining(words)
        .hasMessageContaining("at job.yaml:1");
  }

  @Test
  void aliasesCannotNestGroupsWithoutEnd() {
    StringBuilder text = new StringBuilder("keep:\n  - &g0 {parameters: [w]}\n");
    for (int level = 1; level < 12; level++) {
      text.append("  - &g%d {parameters: [w], groups: [*g%d]}\n".formatted(level, level - 1));
    }
    text.append("optimizer: {type: sgd, groups: [*g11]}");
    assertThatThrownBy(() -> JobYaml.parse(text.toString(), "job.yaml"))
        .hasMessageContaining("nest too deeply");
  }
}
