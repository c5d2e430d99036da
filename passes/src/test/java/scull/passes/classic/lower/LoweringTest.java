package scull.passes.classic.lower;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.text.TextForm;

/** launcher/tests runs the lowerings on both versions of Paddle. These are their edges. */
final class LoweringTest {
  private static final String VARS =
      """
      var x: float32[-1, 4]
      var cube: float32[-1, 2, 4]
      var single: float32[1, 4, 4]
      var flags: bool[-1, 4]
      var scalar: float32[]
      var rows: selected_rows float32[-1, 4]
      var out: float32[-1, 4]
      """;

  private final Diagnostics diagnostics = new Diagnostics();

  @Test
  void givesScalarsAnExtent() {
    Program program = lower("scalar = reduce_mean(X: x) {dim: int32[]}");

    assertThat(TextForm.print(program))
        .contains("var scalar: float32[1]", "dim: [0], reduce_all: true");
  }

  @Test
  void convertsNewerKindsOfAttribute() {
    Op op =
        lower(
                "out = assign_value() {shape: [2L], dtype: 5, values: [scalar 0.5, scalar 2.0], fp64_values: float64[]}")
            .root()
            .ops()
            .get(0);

    assertThat(TextForm.print(op))
        .isEqualTo("out = assign_value() {shape: [2], dtype: 5, fp32_values: [0.5, 2.0]}");
  }

  @Test
  void givesAGradientOpTheDefaultsThatPaddleWouldNot() {
    Op op = lower("X@GRAD: out = relu_grad(Out: x, Out@GRAD: x)").root().ops().get(0);

    assertThat(op.attribute("use_mkldnn")).contains(Value.of(false));
  }

  @Test
  void leavesTheOldAdamAndLambAlone() {
    assertThat(lower(update("adam", "")).root().ops()).hasSize(1);
    assertThat(lower(update("lamb", "{weight_decay: 0.1}")).root().ops()).hasSize(1);
  }

  @Test
  void knowsANewerAdamInAProgramWithoutAVersion() {
    assertThat(lower(update("adam", "{multi_precision: false}")).root().ops())
        .filteredOn(op -> op.type().equals("adam"))
        .hasSize(2);
  }

  @Test
  void aLazyStepNeverPassesOverTheWholeTable() {
    String lazy = update("adamw", "{lazy_mode: true}").replace("Grad: out", "Grad: rows");

    assertThat(lower(lazy).root().ops())
        .filteredOn(op -> op.inputNames().contains("x") || op.inputNames().contains("out"))
        .isNotEmpty()
        .allMatch(op -> op.flag("lazy_mode") && !op.input("Grad").contains("out"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"amsgrad", "use_global_beta_pow"})
  void refusesAVariantOfAdamThatItCannotCompute(String variant) {
    lower(update("adamw", "{" + variant + ": true}"));

    assertThat(diagnostics.all()).singleElement().matches(each -> each.message().contains(variant));
  }

  private static String update(String type, String attributes) {
    return "ParamOut: x = "
        + type
        + "(Param: x, Grad: out, LearningRate: scalar, Moment1: out, Moment2: out, Beta1Pow: scalar, Beta2Pow: scalar) "
        + attributes;
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      out = masked_select(X: x, Mask: x) | this masked_select op: it has no such op
      out = gather(X: x, Index: x) {axis: 1} | lacks the attribute axis
      out = matmul_v2(X: cube, Y: single) | cannot broadcast
      out = top_k_v2(X: x) {k: 1, largest: false} | only the largest
      out = reduce_sum(X: x) {dim: var scalar} | constant of another kind for dim
      out = tile(X: x, RepeatTimes: x) | repeats are constants
      ParamOut: x = sgd(Param: x, Grad: x, LearningRate: scalar, MasterParam: out) | lacks the input MasterParam
      Loss: out = softmax_with_cross_entropy(Logits: x, Label: x) {use_softmax: false} | use_softmax
      out = instance_norm(X: x, Scale: [], Bias: []) | needs the input Scale
      out = reduce_sum(X: flags) | no kernel for bool
      out = leaky_relu(X: x) {alpha: -1.0} | slope of 0 or more
      X@GRAD: out = dropout_grad(Out@GRAD: x) | its gradient needs the input Mask
      var half: bfloat16[2] | no type for variable "half"
      """)
  void refusesWhatWouldChangeMeaning(String line, String why) {
    lower(line);

    assertThat(diagnostics.all())
        .singleElement()
        .extracting(Diagnostic::message)
        .asString()
        .contains(why);
  }

  @CanIgnoreReturnValue
  private Program lower(String text) {
    return new Lowering("scull.").apply(TextForm.parse(VARS + text, "test"), diagnostics);
  }
}
