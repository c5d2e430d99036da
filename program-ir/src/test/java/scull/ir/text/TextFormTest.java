package scull.ir.text;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.ImmutableList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.Block;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.VarType;

class TextFormTest {
  @Test
  void readsDeclarations() {
    Program program =
        parse(
            """
            var x: int64[-1, 1] lod 1 feed  # ids
            var emb: selected_rows float32[100, 8] persistable !parameter
            var scopes: step_scopes
            """);
    assertThat(program.root().vars())
        .containsExactly(
            Var.of("x", TensorType.of(DataType.INT64, -1, 1).withLodLevel(1))
                .with(Var.Flag.FEED, true),
            Var.of(
                    "emb",
                    VarType.of(VarType.Kind.SELECTED_ROWS, TensorType.of(DataType.FLOAT32, 100, 8)))
                .with(Var.Flag.PERSISTABLE, true)
                .with(Var.Flag.PARAMETER, false),
            Var.of("scopes", VarType.of(VarType.Kind.STEP_SCOPES)));
  }

  @Test
  void readsOps() {
    Program program =
        parse(
            """
            a = lookup_table(Ids: x, W: emb) {padding_idx: -1L, is_sparse: true, entry: "none"}
            W@GRAD: emb@GRAD = lookup_table_grad(Out@GRAD: a@GRAD) {op_role: 1}
            send(X: [a,  # first
                     b,])
            a, b, XShape: s = split()
            var = block(scull: 1)
            """);
    assertThat(program.root().ops())
        .containsExactly(
            Op.of("lookup_table")
                .withInput("Ids", "x")
                .withInput("W", "emb")
                .withOutput("Out", "a")
                .with("padding_idx", Value.of(-1L))
                .with("is_sparse", Value.of(true))
                .with("entry", Value.of("none")),
            Op.of("lookup_table_grad")
                .withInput("Out@GRAD", "a@GRAD")
                .withOutput("W@GRAD", "emb@GRAD")
                .with("op_role", Value.of(1)),
            Op.of("send").withInput("X", "a", "b"),
            Op.of("split").withOutput("Out", "a", "b").withOutput("XShape", "s"),
            Op.of("block").withInput("scull", "1").withOutput("Out", "var"));
  }

  @Test
  void theSpellingOfAValueGivesItsKind() {
    assertThat(value("0.1")).isEqualTo(Value.of(0.1f));
    assertThat(value("1e-3")).isEqualTo(Value.of(0.001f));
    assertThat(value("0.1d")).isEqualTo(new Value.Float64(0.1));
    assertThat(value("-inf")).isEqualTo(Value.of(Float.NEGATIVE_INFINITY));
    assertThat(value("[-1, 8]")).isEqualTo(Value.ints(List.of(-1, 8)));
    assertThat(value("[1L]")).isEqualTo(Value.longs(List.of(1L)));
    assertThat(value("string[]")).isEqualTo(Value.texts(List.of()));
    assertThat(value("[var a]")).isEqualTo(new Value.VarRefs(ImmutableList.of("a")));
    assertThat(value("scalar 1")).isEqualTo(new Value.Scalar.OfLong(1));
    assertThat(value("scalar 0.1")).isEqualTo(new Value.Scalar.OfDouble(0.1));
  }

  @Test
  void keepsTheBitsOfANan() {
    String line = "f() {a: nan(0xffc00001), b: nan(0xfff8000000000001), c: nan, d: nand}";
    assertThat(TextForm.print(parse(line).root().ops().get(0))).isEqualTo(line);
  }

  @Test
  void printsTheShortFormAsAWholeFile() {
    Program program =
        parse(
            """
            paddle_version 2006002
            op_version while 1
            c = fill_constant() {shape: [1L], value: 0.1, dtype: 5}
            var "my c": bool[] lod unset
            Out: [a], StepScopes: scopes = while(Condition: c, X: [a]) {sub_block: block 1}
            block 1 parent 0 {
              Outputs: [a, b] = pull(Ids: []) !target
            }
            block 2 parent 0 forward 1 {}
            """);
    assertThat(TextForm.print(program))
        .isEqualTo(
            """
            scull 1
            program {
              paddle_version 2006002
              op_version while 1
              block 0 {
                var "my c": bool[] lod unset
                c = fill_constant() {shape: [1L], value: 0.1, dtype: 5}
                Out: a, StepScopes: scopes = while(Condition: c, X: a) {sub_block: block 1}
              }
              block 1 parent 0 {
                Outputs: [a, b] = pull(Ids: []) !target
              }
              block 2 parent 0 forward 1 {
              }
            }
            """);
  }

  @Test
  void theWrappersAreOptional() {
    assertThat(List.of("scull 1\nf()", "block 0 {\nf()\n}", "program { f() }"))
        .map(TextFormTest::parse)
        .containsOnly(parse("f()"));
    assertThat(parse("# nothing\n")).isEqualTo(Program.empty());
  }

  @Test
  void handlesAVeryLongProgram() {
    List<Op> ops =
        IntStream.range(0, 200_000)
            .mapToObj(
                i ->
                    Op.of("scale")
                        .withInput("X", "v" + i)
                        .withOutput("Out", "v" + (i + 1))
                        .with("scale", Value.of(0.5f)))
            .toList();
    Program program = Program.of(List.of(Block.of(0, Block.NONE, List.of(), ops)));
    assertThat(parse(TextForm.print(program)).equals(program)).isTrue();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "scull 2",
        "\ufeff# note\r\nvar x: oops",
        "blocks: [a, b] = f(",
        "f()",
        "block 0 {"
      })
  void recognizesItsOwnOpening(String text) {
    assertThat(TextForm.looksLikeTextForm(text)).isTrue();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "",
        "# scull 1\nblocks {\n  idx: 0\n}",
        "blocks: { idx: 0 }",
        "blocks: [{ idx: 0 }]",
        "blocks < idx: 0 >",
        "op_version_map { }",
        "version https://git-lfs.github.com/spec/v1",
        "{\"program\": {}}",
        "\n#\b\0\nvar x"
      })
  void leavesOtherFormatsAlone(String text) {
    assertThat(TextForm.looksLikeTextForm(text)).isFalse();
  }

  private static Value value(String text) {
    return parse("f() {v: " + text + "}").root().ops().get(0).attribute("v").orElseThrow();
  }

  private static Program parse(String text) {
    return TextForm.parse(text, "test.scull");
  }
}
