package scull.train.gradient;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.ScullException;
import scull.ir.testing.Sketch;

/** The structure of the result. launcher/tests/gradients holds its values against Paddle's. */
final class BackwardTest {
  private static Backward derive(String forward) {
    Program program = Sketch.of("var loss: float32[1]\n" + forward).main();
    return Backward.of(program, "loss", Backward.trainable(program));
  }

  private static List<String> types(Backward backward, OpRole role) {
    return backward.program().allOps().filter(op -> op.role() == role).map(Op::type).toList();
  }

  private static boolean isSparse(Backward backward, String name) {
    return Dataflow.of(backward.program()).var(name).orElseThrow().isSparse();
  }

  @Test
  void differentiatesOnlyWhatLiesBetweenAWeightAndTheLoss() {
    Backward backward =
        derive(
            """
            var frozen: float32[8, 8] persistable parameter stop_gradient
            a = mystery(X: x)
            b = mul(X: a, Y: frozen)
            c = mul(X: b, Y: w)
            unread = mystery(X: c, Y: w2)
            loss = mean(X: c)
            """);
    assertThat(types(backward, OpRole.LOSS)).containsExactly("mean");
    assertThat(types(backward, OpRole.LOSS_GRADIENT)).containsExactly("fill_constant");
    assertThat(types(backward, OpRole.BACKWARD)).containsExactly("mean_grad", "mul_grad");
    assertThat(backward.gradients()).containsOnlyKeys("w").containsValue("w@GRAD");
  }

  @Test
  void aTablesGradientIsSparseUnlessSomeUseIsDense() {
    Backward backward =
        derive(
            """
            a = lookup_table(Ids: i, W: emb) {is_sparse: true}
            b = lookup_table(Ids: i2, W: emb) {is_sparse: true}
            c = lookup_table(Ids: i, W: emb2) {is_sparse: true}
            d = mul(X: a, Y: emb2)
            e = sum(X: [b, c, d])
            loss = mean(X: e)
            """);
    assertThat(isSparse(backward, "emb@GRAD")).isTrue();
    assertThat(isSparse(backward, "emb2@GRAD")).isFalse();
  }

  @Test
  void namesEveryOpWithoutARuleAndItsLayers() {
    assertThatThrownBy(
            () ->
                derive(
                    """
                    a = mystery(X: w) {op_namescope: "/Net/Tower/"}
                    b = riddle(X: a)
                    c = mystery(X: b) {struct_name: "/Net/Head/"}
                    loss = mean(X: c)
                    """))
        .isInstanceOf(ScullException.class)
        .hasMessageContaining("gradient of mystery, in Net/Tower, Net/Head\n  at op 0")
        .hasMessageContaining("gradient of riddle\n  at op 1");
  }

  @Test
  void seesAWeightThatOnlyASubBlockReads() {
    assertThatThrownBy(
            () ->
                derive(
                    """
                    conditional_block(Cond: i) {sub_block: block 1}
                    b = mul(X: a, Y: w2)
                    loss = mean(X: b)
                    block 1 parent 0 {
                      a = mul(X: x, Y: w)
                    }
                    """))
        .hasMessageContaining("gradient of conditional_block");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          los | did you mean "loss"?
          y | has the shape [-1, 8], and must be one number
          i | holds no real number
          loss | depends on no parameter that is trained
          """)
  void refusesAnUnfitLoss(String loss, String words) {
    Program program =
        Sketch.of("var loss: float32[1]\ny = mul(X: x, Y: w)\nloss = mean(X: i)").main();
    assertThatThrownBy(() -> Backward.of(program, loss, List.of("w"))).hasMessageContaining(words);
  }

  @Test
  void takesOverTheGradientsNamesThatAClonedProgramStillDeclares() {
    Backward backward = derive("var w@GRAD: float32[1]\ny = mul(X: x, Y: w)\nloss = mean(X: y)");
    assertThat(backward.gradients()).containsEntry("w", "w@GRAD");
  }

  @Test
  void everyKernelsDefaultsParse() {
    assertThat(Kernel.ALL.get("mul").defaults().get()).hasSize(2);
    Kernel.ALL
        .values()
        .forEach(kernel -> assertThat(kernel.defaults().get()).doesNotHaveDuplicates());
  }
}
