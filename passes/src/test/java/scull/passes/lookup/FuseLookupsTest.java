package scull.passes.lookup;

import static scull.passes.PassAssert.assertThatPass;

import com.google.common.collect.ImmutableSet;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scull.passes.PassAssert;
import scull.passes.prune.PruneDeadOps;

final class FuseLookupsTest {
  private static final PassAssert FUSION = assertThatPass(FuseLookups::new);
  private static final PassAssert ON_SERVERS = FUSION.given("remote_sparse: [emb]");

  @ParameterizedTest
  @ValueSource(strings = {"is_sparse", "is_distributed", "remote_prefetch"})
  void oneMarkedLookupMakesTheTableRemote(String mark) {
    FUSION
        .rewrites(
            """
        a = lookup_table(Ids: i, W: emb)
        b = lookup_table(Ids: i2, W: emb) {MARK: true}
        """
                .replace("MARK", mark))
        .to(
            "Outputs: [a, b] = distributed_lookup_table(Ids: [i, i2], W: emb) {table_id: 0, padding_idx: -1L, is_test: false}");
  }

  @Test
  void leavesAnUnmarkedTable() {
    FUSION.leaves("a = lookup_table(Ids: i, W: emb)");
  }

  @Test
  void leavesATableThatIsAlsoReadWhole() {
    FUSION.leaves(
        """
        a = lookup_table(Ids: i, W: emb) {is_sparse: true}
        b = matmul_v2(X: a, Y: emb)
        """);
  }

  @Test
  void leavesATableThatASubBlockLooksUp() {
    FUSION.leaves(
        """
        block 0 {
          a = lookup_table(Ids: i, W: emb) {is_sparse: true}
          while(Condition: a) {sub_block: block 1}
        }
        block 1 parent 0 {
          b = lookup_table(Ids: i, W: emb) {is_sparse: true}
        }
        """);
  }

  @Test
  void keepsPaddingsVersionsAndDevicesApart() {
    ON_SERVERS
        .rewrites(
            """
        a = lookup_table(Ids: i, W: emb) {padding_idx: 0}
        b = lookup_table(Ids: i, W: emb) {padding_idx: 7}
        c = lookup_table_v2(Ids: i, W: emb) {padding_idx: 0}
        d = lookup_table(Ids: i, W: emb) {padding_idx: 0, op_device: "gpu"}
        e = lookup_table(Ids: i2, W: emb) {padding_idx: 0L}
        """)
        .to(
            """
        Outputs: [a, e] = distributed_lookup_table(Ids: [i, i2], W: emb) {padding_idx: 0L, lookup_table_version: "lookup_table"}
        Outputs: b = distributed_lookup_table(Ids: i, W: emb) {padding_idx: 7L}
        Outputs: c = distributed_lookup_table(Ids: i, W: emb) {lookup_table_version: "lookup_table_v2"}
        Outputs: d = distributed_lookup_table(Ids: i, W: emb) {op_device: "gpu"}
        """);
  }

  @Test
  void movesOnlyTheOpsThatProduceIds() {
    ON_SERVERS
        .rewrites(
            """
        a = lookup_table(Ids: i, W: emb)
        r = relu(X: a)
        t = tanh(X: x)
        i2 = scale(X: i)
        b = lookup_table(Ids: i2, W: emb)
        """)
        .to(
            """
        i2 = scale(X: i)
        Outputs: [a, b] = distributed_lookup_table(Ids: [i, i2], W: emb)
        r = relu(X: a)
        t = tanh(X: x)
        """);
  }

  @Test
  void pullsTwiceWhenIdsComeFromTheSameTable() {
    ON_SERVERS
        .rewrites(
            """
        a = lookup_table(Ids: i, W: emb)
        i2 = arg_max(X: a)
        b = lookup_table(Ids: i2, W: emb)
        c = lookup_table(Ids: i3, W: emb)
        """)
        .to(
            """
        Outputs: [a, c] = distributed_lookup_table(Ids: [i, i3], W: emb)
        i2 = arg_max(X: a)
        Outputs: b = distributed_lookup_table(Ids: i2, W: emb)
        """);
  }

  @Test
  void splitsOneOfTwoTablesThatNeedEachOther() {
    FUSION
        .given("remote_sparse: [emb, emb2]")
        .rewrites(
            """
        a = lookup_table(Ids: i, W: emb)
        b = lookup_table(Ids: i, W: emb2)
        ia = arg_max(X: a)
        ib = arg_max(X: b)
        c = lookup_table(Ids: ib, W: emb)
        d = lookup_table(Ids: ia, W: emb2)
        """)
        .to(
            """
        Outputs: a = distributed_lookup_table(Ids: i, W: emb) {table_id: 0}
        ia = arg_max(X: a)
        Outputs: [b, d] = distributed_lookup_table(Ids: [i, ia], W: emb2) {table_id: 1}
        ib = arg_max(X: b)
        Outputs: c = distributed_lookup_table(Ids: ib, W: emb) {table_id: 0}
        """);
  }

  @Test
  void doesNotFuseAcrossAWriteToTheIds() {
    ON_SERVERS
        .rewrites(
            """
        i2 = scale(X: i)
        a = lookup_table(Ids: i2, W: emb)
        i2 = scale(X: i2)
        b = lookup_table(Ids: i2, W: emb)
        """)
        .to(
            """
        i2 = scale(X: i)
        Outputs: a = distributed_lookup_table(Ids: i2, W: emb)
        i2 = scale(X: i2)
        Outputs: b = distributed_lookup_table(Ids: i2, W: emb)
        """);
  }

  @Test
  void readersOfAnOverwrittenOutputMoveAhead() {
    ON_SERVERS
        .rewrites(
            """
        b = relu(X: x)
        a = lookup_table(Ids: i, W: emb)
        c = tanh(X: b)
        b = lookup_table(Ids: i, W: emb)
        """)
        .to(
            """
        b = relu(X: x)
        c = tanh(X: b)
        Outputs: [a, b] = distributed_lookup_table(Ids: [i, i], W: emb)
        """);
  }

  @Test
  void widensInt32Ids() {
    ON_SERVERS
        .rewrites(
            """
        var i: int32[-1, 1] feed
        a = lookup_table_v2(Ids: i, W: emb)
        """)
        .to(
            """
        scull.cast_0 = cast(X: i) {in_dtype: 2, out_dtype: 3}
        Outputs: a = distributed_lookup_table(Ids: scull.cast_0, W: emb)
        """);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      lookup_table_v2 | []         | [8]
      lookup_table_v2 | [-1]       | [-1, 8]
      lookup_table_v2 | [32, 3, 5] | [-1, 3, 5, 8]
      lookup_table    | [-1, 3, 1] | [-1, 3, 8]
      """)
  void flattensIdsOfAnyRank(String type, String ids, String rows) {
    ON_SERVERS
        .rewrites("var i: int64" + ids + " feed\na = " + type + "(Ids: i, W: emb)")
        .to(
            """
        Out: scull.reshape_0, XShape: scull.unused_0 = reshape2(X: i) {shape: [-1, 1]}
        Outputs: scull.rows_0 = distributed_lookup_table(Ids: scull.reshape_0, W: emb)
        Out: a, XShape: scull.unused_1 = reshape2(X: scull.rows_0) {shape: ROWS}
        """
                .replace("ROWS", rows));
  }

  @Test
  void takesSeveralUnknownExtentsFromTheIds() {
    ON_SERVERS
        .rewrites(
            """
        var i: int64[-1, -1, 5] feed
        a = lookup_table_v2(Ids: i, W: emb)
        """)
        .toInclude(
            """
        scull.shape_0 = shape(Input: i)
        scull.slice_0 = slice(Input: scull.shape_0) {starts: [0], ends: [3]}
        scull.constant_0 = fill_constant() {value: 8.0}
        scull.concat_0 = concat(X: [scull.slice_0, scull.constant_0])
        """);
  }

  @Test
  void doesNotPullWhatPruningFindsUnread() {
    new PassAssert(
            plan -> List.of(new PruneDeadOps(ImmutableSet.of("a")), new FuseLookups(plan)),
            "remote_sparse: [emb]")
        .rewrites(
            """
        a = lookup_table(Ids: i, W: emb)
        unread = lookup_table(Ids: i2, W: emb)
        """)
        .to("Outputs: a = distributed_lookup_table(Ids: i, W: emb)");
  }

  @Test
  void trainersFakeOnlyRemoteTables() {
    assertThatPass(FakeInitTables::new)
        .rewrites(
            """
        a = lookup_table(Ids: i, W: emb) {is_sparse: true}
        b = lookup_table(Ids: i, W: emb2)
        """)
        .toStartup(
            """
        emb2 = uniform_random()
        emb = fake_init() {shape: [100L, 8L]}
        """);
  }
}
