package scull.passes.speed;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static scull.passes.PassAssert.assertThatPass;

import com.google.common.collect.ImmutableSet;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import scull.ir.Op;
import scull.passes.Pass;
import scull.passes.PassAssert;

final class ArithmeticPassesTest {
  private static final String JOINED =
      "all = concat(X: [x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11, x12]) {axis: 1}\n";
  private static final String CHAINS =
      times(
              12,
              "var x#: float32[-1, 8] feed\na# = tanh(X: x#)\nb# = sigmoid(X: a#)\nc# = square(X: b#)")
          + JOINED;
  private static final String LAYER =
      """
      var x: float32[-1, 8] feed
      var w: float32[8, 8] persistable parameter
      var bias: float32[8] persistable parameter
      a = matmul_v2(X: x, Y: w)
      b = elementwise_add(X: a, Y: bias)
      c = relu(X: b)
      """;
  private static final String ADAM =
      "ParamOut: w#, Moment1Out: wm#, Moment2Out: wv#, Beta1PowOut: statea#, Beta2PowOut: stateb#"
          + " = adam(Param: w#, Grad: g#, LearningRate: lr, Moment1: wm#, Moment2: wv#,"
          + " Beta1Pow: statea#, Beta2Pow: stateb#)";

  @Test
  void reusesAResult() {
    pass(ReuseResults::new)
        .rewrites("a = tanh(X: x)\nb = tanh(X: x)\nc = elementwise_mul(X: a, Y: b)")
        .to("a = tanh(X: x)\nc = elementwise_mul(X: a, Y: a)");
  }

  @Test
  void repeatsWhatIsRandomKeptOrOfAnotherValue() {
    pass(ReuseResults::new).leaves("a = dropout(X: x)\nb = dropout(X: x)");
    pass(ReuseResults::new).leaves(times(2, "a# = rnn(Input: x) {dropout_prob: 0.5}"));
    pass(ReuseResults::new).leaves("a = tanh(X: x)\na.subprog_0 = tanh(X: x)");
    pass(ReuseResults::new, "b").leaves("a = tanh(X: x)\nb = tanh(X: x)");
    pass(ReuseResults::new).leaves("a = tanh(X: w)\nw = square(X: w)\nb = tanh(X: w)");
    pass(ReuseResults::new).leaves("a = scale(X: x) {scale: 2.0}\nb = scale(X: x) {scale: 3.0}");
  }

  @Test
  void batchesLikeChains() {
    assertThat(types(pass(BatchOps::new), CHAINS))
        .containsExactly("stack", "tanh", "sigmoid", "square", "unbind", "concat");
  }

  @Test
  void stillWritesWhatIsKept() {
    assertThat(pass(BatchOps::new, "a3").rewrites(CHAINS).ops("unbind"))
        .flatExtracting(op -> op.output("Out"))
        .contains("a3")
        .doesNotContain("a4");
  }

  @Test
  void leavesSequencesAndTensorsOfOtherRows() {
    assertThat(types(pass(BatchOps::new), CHAINS.replace("[-1, 8] feed", "[-1, 8] lod 1 feed")))
        .doesNotContain("stack");
    String picked =
        CHAINS.replaceAll("a(\\d+) = tanh\\(X: x\\d+\\)", "a$1 = gather(X: x$1, Index: i$1)");
    assertThat(types(pass(BatchOps::new), picked)).doesNotContain("stack");
  }

  @Test
  void leavesFeedsThatMayDifferInLength() {
    assertThat(types(pass(BatchOps::new), CHAINS.replace(JOINED, ""))).doesNotContain("stack");
    // A caller may give one row, to be broadcast over the others.
    String broadcast = CHAINS.replace(JOINED, times(12, "d# = elementwise_mul(X: x1, Y: x#)"));
    assertThat(types(pass(BatchOps::new), broadcast)).doesNotContain("stack");
  }

  @Test
  void leavesLargeTensors() {
    String wide =
        times(12, "var a#: float32[-1, 512]\nvar b#: float32[-1, 512]\nvar c#: float32[-1, 512]");
    assertThat(types(pass(BatchOps::new), wide + CHAINS.replace("8]", "512]")))
        .doesNotContain("stack");
  }

  @Test
  void fusesALayerAsFarAsNothingElseReadsIt() {
    pass(FuseFc::new)
        .rewrites(LAYER)
        .to("c = fc(Input: x, W: w, Bias: bias) {activation_type: \"relu\"}");
    pass(FuseFc::new, "b")
        .rewrites(LAYER)
        .to("b = fc(Input: x, W: w, Bias: bias) {activation_type: \"\"}\nc = relu(X: b)");
    pass(FuseFc::new, "a").leaves(LAYER);
  }

  @Test
  void mergesOnlyUpdatesWithTheSamePlainFormula() {
    PassAssert merge = pass(scope -> new MergeAdam());
    assertThat(types(merge, times(3, ADAM))).containsExactly("merged_adam");
    assertThat(types(merge, times(2, ADAM + " {beta1: 0.#}")))
        .containsExactly("merged_adam", "merged_adam");
    assertThat(types(merge, times(1, ADAM + " {amsgrad: true}"))).containsExactly("adam");
    assertThat(types(merge, times(1, ADAM.replace("lr,", "lr, Beta1Tensor: state,"))))
        .containsExactly("adam");
  }

  @Test
  void sharesOnlyWhatNothingChanges() {
    String text =
        """
        var x: float32[-1, 256] feed
        var a: float32[-1, 256]
        var b: float32[-1, 16, 16]
        a = tanh(X: x)
        b = reshape2(X: a) {shape: [-1, 16, 16]}
        """;
    pass(ShareReshapes::new)
        .rewrites(text)
        .to("a = tanh(X: x)\nb = share_data(X: a)\nb = reshape2(X: b)");
    pass(ShareReshapes::new).leaves(text + "a = square(X: a)");
    pass(ShareReshapes::new).leaves(text + "b = square(X: b)");
  }

  private static PassAssert pass(Function<Scope, Pass> pass, String... kept) {
    return assertThatPass(
        plan ->
            pass.apply(
                new Scope(
                    plan.model().main(), ImmutableSet.copyOf(kept), ImmutableSet.of(), "scull.")));
  }

  private static List<String> types(PassAssert pass, String text) {
    return pass.rewrites(text).role().main().root().ops().stream().map(Op::type).toList();
  }

  private static String times(int count, String text) {
    return IntStream.rangeClosed(1, count)
        .mapToObj(number -> text.replace("#", Integer.toString(number)) + "\n")
        .collect(joining());
  }
}
