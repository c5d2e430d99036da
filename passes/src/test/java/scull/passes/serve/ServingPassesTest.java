package scull.passes.serve;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static scull.passes.PassAssert.assertThatPass;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.testing.Sketch;
import scull.passes.PassAssert;
import scull.passes.Role;

final class ServingPassesTest {
  private static final PassAssert LOCALIZE = assertThatPass(plan -> new LocalizeLookups());

  @Test
  void aPullBecomesItsLookupsAndWhatWasOnlySentGoes() {
    LOCALIZE
        .rewrites(
            """
            shows = fill_constant()
            Outputs: [a, b] = distributed_lookup_table(Ids: [i, i2], W: emb) {padding_idx: 3L, lookup_table_version: "lookup_table_v2"}
            loss = sum(X: [a, b]) {op_role: 256}
            X@GRAD: a@GRAD = sum_grad(X: loss)
            Outputs: a@GRAD = distributed_push_sparse(Ids: i, Shows: shows)
            """)
        .to(
            """
            a = lookup_table_v2(W: emb, Ids: i) {padding_idx: 3L}
            b = lookup_table_v2(W: emb, Ids: i2) {padding_idx: 3L}
            loss = sum(X: [a, b])
            """);
  }

  @Test
  void aTrainersOwnOptimizerStays() {
    String local = Sketch.training(Sketch.SGD);
    LOCALIZE.rewrites(local + "sent = send(X: emb@GRAD) {op_role: 4}").to(local);
  }

  @Test
  void slicesThatWereReceivedAreNoLongerJoined() {
    LOCALIZE
        .rewrites(
            """
            y = mul(X: x, Y: w)
            Out: [w0, w1] = recv()
            w = concat(X: [w0, w1])
            """)
        .to("y = mul(X: x, Y: w)");
  }

  @Test
  void aStageIsNotAWholeModel() {
    assertThatThrownBy(() -> LOCALIZE.rewrites("y = send_and_recv(X: x)"))
        .hasMessageContaining("not-whole");
  }

  @Test
  void keysThatNeedVectorsComeInALaterRound() {
    Program program =
        Sketch.of(
                """
                a = lookup_table(Ids: i, W: emb) {padding_idx: 0L}
                i2 = arg_max(X: a)
                b = lookup_table_v2(Ids: i2, W: emb)
                i2 = scale(X: i2)
                b = relu(X: b)
                """)
            .main();
    FeedLookups.Result result = new FeedLookups(ImmutableSet.of("emb"), "s.").apply(program);
    assertThat(result.feeds())
        .containsExactly(
            new FeedLookups.VectorFeed("a", "emb", "i", 0, 2, 0),
            new FeedLookups.VectorFeed("s.vectors_0", "emb", "s.keys_0", -1, 3, 1));
    assertThat(result.program().allOps().map(Op::type))
        .containsExactly("arg_max", "assign", "assign", "scale", "relu");
    assertThat(Dataflow.of(result.program()).tensor("s.vectors_0").orElseThrow().shape())
        .containsExactly(-1L, 1L, 8L);
  }

  @Test
  void onlyWhatIsNotRandomIsInlined() {
    Sketch sketch = Sketch.of("y = sum(X: [w, state])");
    assertThat(InlineConstants.repeatable(sketch.startup())).containsExactly("state");
    Program main =
        new InlineConstants(ImmutableSet.of("state"), "s.")
            .apply(new Role("", sketch.main(), sketch.startup()))
            .main();
    assertThat(main.allOps().map(Op::type)).containsExactly("fill_constant", "sum");
    assertThat(main.root().vars().stream().filter(Var::persistable).map(Var::name))
        .containsExactly("w");
  }

  @Test
  void blocksThatNothingRunsGoAndTheRestAreRenumbered() {
    Program program =
        Program.of(
            List.of(running(0, Block.NONE, 2), running(1, 0), running(2, 0, 3), running(3, 2)));
    assertThat(new PruneBlocks().apply(program))
        .isEqualTo(Program.of(List.of(running(0, Block.NONE, 1), running(1, 0, 2), running(2, 1))));
  }

  @Test
  void aSignatureReadsBackAndComesOffAgain() {
    Program program = Sketch.of("y = sum(X: [a, b])").main();
    Signature signature = new Signature(ImmutableList.of("b", "a"), ImmutableList.of("y", "a"));
    assertThat(Signature.of(signature.addTo(program))).isEqualTo(signature);
    assertThat(Signature.strip(signature.addTo(program))).isEqualTo(program);
    assertThatThrownBy(() -> signature.addTo(Sketch.of("y = relu(X: feed)").main()))
        .hasMessageContaining("reserved-name");
  }

  private static Block running(int index, int parent, int... inner) {
    return Block.of(
        index,
        parent,
        List.of(),
        IntStream.of(inner)
            .mapToObj(block -> Op.of("while").with("sub_block", new Value.BlockRef(block)))
            .toList());
  }
}
