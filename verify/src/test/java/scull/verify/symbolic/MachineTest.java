package scull.verify.symbolic;

import org.junit.jupiter.api.Test;

final class MachineTest {
  private static final String SUM = "y = sum(X: [a, b, c])";
  private static final String BRANCH =
      """
      block 0 {
        Out: [y] = conditional_block(Cond: c, Input: [a]) {sub_block: block 1}
      }
      block 1 parent 0 {
        y = scale(X: a) {scale: 2.0}
      }
      """;

  @Test
  void seesThroughCopies() {
    Pair.of(
            "y = relu(X: a)",
            """
            b = assign(X: a)
            c = relu(X: b)
            y = assign(X: c)
            """)
        .isEqual();
  }

  @Test
  void aCopyKeepsTheValueOfItsMoment() {
    Pair.of(
            """
            a = relu(X: x)
            b = assign(X: a)
            a = tanh(X: x)
            y = assign(X: b)
            """,
            """
            a = relu(X: x)
            a = tanh(X: x)
            b = assign(X: a)
            y = assign(X: b)
            """)
        .differsIn("tanh, where the input has relu");
  }

  @Test
  void seesThroughTheOrderOfASum() {
    Pair.of(SUM, "y = sum(X: [c, a, b])").isEqual();
  }

  @Test
  void aSumOfOtherTermsDiffers() {
    Pair.of(SUM, "y = sum(X: [c, a, d])").differsIn("\"d\", where the input has the fed \"b\"");
  }

  @Test
  void seesThroughTheGroupingOfASum() {
    Pair.of(
            SUM,
            """
            t = grad_add(X: b, Y: c)
            y = sum(X: [t, a])
            """)
        .isEqual();
  }

  @Test
  void aTermInTwoGroupsCountsTwice() {
    Pair.of(
            SUM,
            """
            t = sum(X: [a, b])
            u = sum(X: [b, c])
            y = sum(X: [t, u])
            """)
        .differsIn("the sum of another sum");
  }

  @Test
  void theOrderOfOtherOperandsCounts() {
    Pair.of("y = elementwise_sub(X: a, Y: b)", "y = elementwise_sub(X: b, Y: a)")
        .differsIn("\"b\", where the input has the fed \"a\"");
  }

  @Test
  void seesThroughAttributesThatOnlyAnnotate() {
    Pair.of("y = scale(X: a) {bias: 1.0}", "y = scale(X: a) {bias: 1.0, op_device: \"cpu\"}")
        .isEqual();
  }

  @Test
  void anotherAttributeDiffers() {
    Pair.of("y = scale(X: a) {bias: 1.0}", "y = scale(X: a) {bias: 2.0}")
        .differsIn("scale with bias: 2.0, where the input has scale with bias: 1.0");
  }

  @Test
  void twoDrawsAreTwoValues() {
    String draws = "a = dropout(X: x)\nb = dropout(X: x)\n";
    Pair.of(draws + "y = relu(X: a)", draws + "y = relu(X: a)").isEqual();
    Pair.of(draws + "y = relu(X: a)", draws + "y = relu(X: b)").differsIn("dropout for b");
  }

  @Test
  void branchesAreComparedAsWritten() {
    Pair.of(BRANCH, BRANCH).isEqual();
    Pair.of(BRANCH, BRANCH.replace("2.0", "3.0")).differsIn("scale: 3.0");
  }

  @Test
  void seesThroughWhetherAGradientInABranchIsSparse() {
    String dense =
        BRANCH.replace(
            "y = scale(X: a) {scale: 2.0}",
            "W@GRAD: y = lookup_table_grad(Ids: i, W: emb, Out@GRAD: a) {is_sparse: false}");
    Pair.of(dense, dense.replace("false", "true")).isEqual();
    Pair.of(dense, dense.replace("is_sparse: false", "padding_idx: 3")).differsIn("padding_idx");
  }
}
