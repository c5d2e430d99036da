package scull.passes.lookup;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import scull.ir.Op;
import scull.passes.PassAssert;

final class GuardIdsTest {
  private static final PassAssert GUARDING =
      new PassAssert(plan -> List.of(new FuseLookups(plan), new GuardIds(plan)), "");
  private static final String COMPUTED =
      "i2 = scale(X: i)\na = lookup_table(Ids: i2, W: emb) {is_sparse: true}\n";

  @Test
  void guardsComputedIdsAheadOfThePull() {
    GUARDING
        .rewrites("b = lookup_table(Ids: i, W: emb) {is_sparse: true}\n" + COMPUTED)
        .to(
            """
            i2 = scale(X: i)
            scull.unused_0 = shard_index(X: i2) {index_num: 100, nshards: 1}
            Outputs: [b, a] = distributed_lookup_table(Ids: [i, i2], W: emb)
            """);
  }

  @Test
  void idsThatTheReaderChecksCostNothing() {
    String program = COMPUTED.replace("scale(X: i)", "concat(X: [i, i3])");
    assertThat(GUARDING.rewrites(program).ops("shard_index")).isEmpty();
  }

  @Test
  void theReaderCannotCheckAPartOfAFeed() {
    String program = COMPUTED.replace("scale(X: i)", "slice(Input: i)");
    assertThat(GUARDING.rewrites(program).ops("shard_index")).hasSize(1);
  }

  @Test
  void aHashedTableTakesAnyKey() {
    assertThat(
            GUARDING.given("tables: {emb: {bounded: false}}").rewrites(COMPUTED).ops("shard_index"))
        .isEmpty();
  }

  @Test
  void aLocalLookupOnlyNamesItsTable() {
    PassAssert.Result result = GUARDING.rewrites(COMPUTED.replace("true", "false"));
    assertThat(result.ops("shard_index")).isEmpty();
    assertThat(result.ops("lookup_table").get(0).texts(Op.CALL_STACK))
        .containsExactly("  checks the ids of table \"emb\", of 100 rows");
  }
}
