package scull.verify.symbolic;

import org.junit.jupiter.api.Test;

final class LookupsTest {
  private static final String NARROW = "var i: int32[-1, 1]\n";
  private static final String PAIRS = "var i: int64[-1, 2]\n";
  private static final String FLATTENED =
      PAIRS
          + """
          ids = reshape2(X: i) {shape: [-1, 1]}
          rows = lookup_table(Ids: ids, W: emb)
          y = reshape2(X: rows) {shape: [-1, 2, 8]}
          """;
  private static final String GRADIENTS =
      """
      W@GRAD: g = lookup_table_grad(Ids: i, W: emb, Out@GRAD: a)
      W@GRAD: h = lookup_table_grad(Ids: i2, W: emb, Out@GRAD: b)
      y = sum(X: [g, h])
      """;
  private static final String MERGED =
      """
      ids = concat(X: [i, i2])
      rows = concat(X: [a, b])
      Out: ids_once, Index: index = unique(X: ids)
      zeros = fill_constant_batch_size_like(Input: ids_once) {value: 0.0}
      y = scatter_nd_add(X: zeros, Index: index, Updates: rows)
      """;

  @Test
  void seesThroughACastThatWidensIds() {
    Pair.of(
            NARROW + "y = lookup_table(Ids: i, W: emb)",
            NARROW
                + """
                ids = cast(X: i) {in_dtype: 2, out_dtype: 3}
                y = lookup_table(Ids: ids, W: emb)
                """)
        .isEqual();
  }

  @Test
  void aCastThatNarrowsIdsDiffers() {
    Pair.of(
            "y = lookup_table(Ids: i, W: emb)",
            """
            ids = cast(X: i) {in_dtype: 3, out_dtype: 2}
            y = lookup_table(Ids: ids, W: emb)
            """)
        .differsIn("the result of cast, where the input has the fed \"i\"");
  }

  @Test
  void seesThroughAReshapeOfIds() {
    Pair.of(PAIRS + "y = lookup_table_v2(Ids: i, W: emb)", FLATTENED).isEqual();
  }

  @Test
  void rowsThatDoNotGetTheirShapeBackDiffer() {
    Pair.of(PAIRS + "y = lookup_table_v2(Ids: i, W: emb)", FLATTENED.replace("2, 8]", "16]"))
        .differsIn(
            "rows of shape [-1, 16], where the input has looked-up rows of shape [-1, 2, 8]");
  }

  @Test
  void anotherPaddingDiffers() {
    String lookup = "y = lookup_table(Ids: i, W: emb) {padding_idx: 7}";
    Pair.of(lookup, lookup.replace('7', '0'))
        .differsIn("padding_idx 0, where the input has a lookup with padding_idx 7");
  }

  @Test
  void seesThroughRowsThatAreMerged() {
    Pair.of(GRADIENTS, MERGED).isEqual();
  }

  @Test
  void rowsThatAreMergedUnderOtherIdsDiffer() {
    Pair.of(GRADIENTS, MERGED.replace("[a, b]", "[b, a]")).differsIn("the fed \"b\"");
  }

  @Test
  void rowsThatAreMergedOntoOnesDiffer() {
    Pair.of(GRADIENTS, MERGED.replace("0.0", "1.0")).differsIn("the result of scatter_nd_add");
  }
}
