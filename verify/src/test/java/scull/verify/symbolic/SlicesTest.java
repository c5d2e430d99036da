package scull.verify.symbolic;

import org.junit.jupiter.api.Test;

final class SlicesTest {
  private static final String WHOLE = "y = assign(X: w)";
  private static final String REJOINED =
      """
      var y: float32[8, 1]
      Out: [a, b] = split_byref(X: w) {sections: [5, 3]}
      Out: [c, d] = split_byref(X: w2) {sections: [5, 3]}
      y = concat(X: [a, b])
      """;

  @Test
  void seesThroughRowsThatAreSplitAndJoined() {
    Pair.of(WHOLE, REJOINED).isEqual();
  }

  @Test
  void partsInAnotherOrderDiffer() {
    Pair.of(WHOLE, REJOINED.replace("X: [a, b]", "X: [b, a]")).differsIn("the result of concat");
  }

  @Test
  void partsOfTwoValuesDiffer() {
    Pair.of(WHOLE, REJOINED.replace("X: [a, b]", "X: [a, d]")).differsIn("the result of concat");
  }

  @Test
  void aMissingPartDiffers() {
    Pair.of(WHOLE, REJOINED.replace("X: [a, b]", "X: [a]")).differsIn("the result of concat");
  }

  @Test
  void seesThroughWhichOpSlicesTheSameRows() {
    Pair.of(
            "Out: [a, y] = split_byref(X: w) {sections: [5, 3]}",
            "Out: [a, b, y] = split(X: w) {sections: [2, 3, 3]}")
        .isEqual();
  }

  @Test
  void aSliceOfOtherRowsDiffers() {
    String sliced = "Out: [a, y] = split_byref(X: w) {sections: [5, 3]}";
    Pair.of(sliced, sliced.replace("5, 3", "4, 4"))
        .differsIn("only rows 4 to 7, where the input has only rows 5 to 7");
  }
}
