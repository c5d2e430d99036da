package scull.passes.prune;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.passes.PassAssert.assertThatPass;

import com.google.common.collect.ImmutableSet;
import java.util.List;
import org.junit.jupiter.api.Test;
import scull.ir.Var;
import scull.ir.testing.Sketch;
import scull.passes.PassAssert;
import scull.passes.eval.KeepPrediction;

final class PruningTest {
  private static final ImmutableSet<String> KEPT = ImmutableSet.of("loss");
  private static final PassAssert PRUNING =
      new PassAssert(plan -> List.of(new PruneDeadOps(KEPT), new PruneVars(KEPT)), "");

  @Test
  void removesDeadChainsAndOverwrittenValues() {
    PRUNING
        .rewrites(
            """
        a = relu(X: x)
        dead = tanh(X: a)
        deader = tanh_grad(X: dead)
        a = scale(X: x)
        loss = mean(X: a)
        """)
        .to(
            """
        a = scale(X: x)
        loss = mean(X: a)
        """);
  }

  @Test
  void keepsOpaqueOpsAndWhatTheyMayAddTo() {
    PRUNING.leaves(
        """
        a = relu(X: x)
        b = relu(X: x)
        b = mystery(X: a) {secret: 3}
        c = print(In: x)
        """);
  }

  @Test
  void keepsWritesToState() {
    PRUNING.leaves(
        """
        a = relu(X: x)
        state = elementwise_add(X: state, Y: a)
        """);
  }

  @Test
  void keepsWhatAnAttributeNames() {
    PRUNING.leaves(
        """
        n = shape(Input: x)
        loss = tile(X: x) {repeat_times: var n}
        """);
  }

  @Test
  void keepsWhatOnlyASubBlockUses() {
    PRUNING.leaves(
        """
        block 0 {
          a = mul(X: x, Y: w)
          loss = fill_constant()
          conditional_block(Cond: c) {sub_block: block 1}
        }
        block 1 parent 0 {
          loss = mul(X: a, Y: w2)
        }
        """);
  }

  @Test
  void keepsMetricsPredictionsAndTheKeepList() {
    assertThatPass(plan -> new PruneDeadOps(plan.model().kept()))
        .given("keep: [asked]")
        .rewrites(
            """
        Accuracy: score = accuracy(Out: x, Label: i)
        prediction = sigmoid(X: x)
        asked = relu(X: x)
        dead = relu(X: x)
        """)
        .to(
            """
        Accuracy: score = accuracy(Out: x, Label: i)
        prediction = sigmoid(X: x)
        asked = relu(X: x)
        """);
  }

  @Test
  void dropsUselessVariablesFromBothProgramsButNotFeeds() {
    PassAssert.Result result =
        PRUNING.rewrites(
            """
        dead = mul(X: unread_feed, Y: w2)
        loss = mul(X: x, Y: w)
        """);
    result.toStartup("w = uniform_random()");
    assertThat(result.role().main().root().vars())
        .map(Var::name)
        .containsExactly("unread_feed", "x", "w", "loss");
    assertThat(result.role().startup().root().vars()).map(Var::name).containsExactly("w");
  }

  @Test
  void aPredictionKeepsOnlyTheForwardPassInTestMode() {
    assertThatPass(plan -> new KeepPrediction(KEPT))
        .rewrites(
            Sketch.training(
                "", "d = dropout(X: y) {is_test: false}\nloss = mean(X: d)", Sketch.SGD))
        .to(
            """
        a = lookup_table(Ids: i, W: emb)
        y = mul(X: a, Y: w)
        d = dropout(X: y) {is_test: true}
        loss = mean(X: d)
        """);
  }

  @Test
  void aPredictionKeepsTheGradientsThatItsLossReads() {
    String forward =
        """
        y = mul(X: x, Y: w)
        y@GRAD = fill_any_like(X: y) {op_role: 1}
        X@GRAD: slope = mul_grad(X: x, Y: w, Out@GRAD: y@GRAD)
        loss = mean(X: slope)
        """;

    assertThatPass(plan -> new KeepPrediction(KEPT))
        .rewrites(forward + "X@GRAD: loss = mean_grad(X: slope)")
        .to(forward);
  }
}
