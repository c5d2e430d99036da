package scull.verify.symbolic;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;

/** A rate may lie in the table, in the pushes, or in both. */
final class ProductTest {
  private static final String RATE = "y = scale(X: lr) {scale: 0.5}";
  private static final String PUSHED =
      """
      factor = fill_constant() {value: 2.0}
      wide = cast(X: lr)
      y = elementwise_mul(X: factor, Y: wide)
      """;

  @Test
  void seesThroughWhereTheFactorsOfARateLie() {
    assertThat(matches(RATE, 1)).isTrue();
    assertThat(matches(PUSHED, 0.25)).isTrue();
  }

  @Test
  void anotherFactorDiffers() {
    assertThat(matches(PUSHED, 0.2501)).isFalse();
  }

  @Test
  void anotherVariableDiffers() {
    assertThat(matches(PUSHED.replace("X: lr", "X: lr2"), 0.25)).isFalse();
  }

  @Test
  void aScaleWithABiasIsNoFactor() {
    assertThat(matches("y = scale(X: lr) {scale: 0.5, bias: 1.0}", 1)).isFalse();
  }

  private static boolean matches(String pushed, double inTable) {
    Pair pair = Pair.of(RATE, pushed);
    Terms terms = pair.input().terms();
    return Product.of(pair.actual(), terms, UnaryOperator.identity())
        .times(Product.of(inTable))
        .matches(Product.of(pair.expected(), terms, UnaryOperator.identity()));
  }
}
