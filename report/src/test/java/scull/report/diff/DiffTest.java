package scull.report.diff;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.analysis.Dataflow;
import scull.ir.text.TextForm;

final class DiffTest {
  private static Diff diff(String before, String after) {
    return Diff.of(
        TextForm.parse(before.replace(';', '\n'), "a"),
        TextForm.parse(after.replace(';', '\n'), "b"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      a = relu(X: x); b = tanh(X: x)             | b = tanh(X: x); a = relu(X: x)
      a = mul(X: x, Y: y) {p: 1, q: 2}           | a = mul(Y: y, X: x) {q: 2, p: 1}
      var x: int64[1]; var y: int64[2] !feed     | var y: int64[2]; var x: int64[1] lod unset
      a = relu(X: x) {op_callstack: ["one"]}     | a = relu(X: x) {op_callstack: ["two"]}
      a = relu(X: x) {p: 1, p: 2}                | a = relu(X: x) {p: 2}
      ParamOut: v = sgd(Param: v, Grad: g); ParamOut: w = sgd(Param: w, Grad: h) | ParamOut: w = sgd(Param: w, Grad: h); ParamOut: v = sgd(Param: v, Grad: g)
      """)
  void ignoresWhatHasNoMeaning(String before, String after) {
    assertThat(DiffReport.text(diff(before, after))).isEqualTo("No differences.\n");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      a = relu(X: x); b = tanh(X: a)  | b = tanh(X: a); a = relu(X: x)  | last write of a: op 0 (relu) -> (none)
      b = tanh(X: a); a = relu(X: x)  | a = relu(X: x); b = tanh(X: a)  | last write of a: (none) -> op 0 (relu)
      a = relu(X: x); a = tanh(X: x)  | a = tanh(X: x); a = relu(X: x)  | > op a = relu(x): op 0 -> op 1
      send(X: x); send_barrier()      | send_barrier(); send(X: x)      | last op with side effects
      a = uniform_random(); b = gaussian_random() | b = gaussian_random(); a = uniform_random() | last op with side effects
      a = concat(X: [x, y])           | a = concat(X: [y, x])           | input X: [x, y] -> [y, x]
      a = relu(X: x) {p: 1}           | a = relu(X: x) {p: 1L}          | attribute p: 1 -> 1L
      a = relu(X: x)                  | a = tanh(X: x)                  | type: relu -> tanh
      a = relu(X: x); a = relu(X: x)  | a = relu(X: x)                  | - op a = relu(x): op 1
      var x: int64[1]                 | var x: int64[1] persistable     | persistable: (none) -> true
      var x: int64[1]                 | var x: int64[2] lod 1           | type: int64[1] -> int64[2] lod 1
      var x: int64[1]                 | var y: int64[1]                 | + var y: int64[1]
      """)
  void showsWhatHasMeaning(String before, String after, String expected) {
    assertThat(DiffReport.text(diff(before, after))).contains(expected);
  }

  @Test
  void oneEditIsOneChange() {
    String program = "a = relu(X: x); b = tanh(X: a); c = relu(X: b)";
    assertThat(diff(program, program.replace("b = tanh", "a = scale(X: a); b = tanh")).changes())
        .extracting(Change::kind)
        .containsExactly(Change.Kind.ADDED);
    assertThat(diff(program, program.replace("b = tanh", "d = tanh")).changes())
        .extracting(Change::kind)
        .containsExactly(Change.Kind.CHANGED);
  }

  @Test
  void blocksCountByContent() {
    String program =
        "block 0 {;while(X: x) {sub_block: block %d};conditional_block(X: y) {sub_block: block %d};};block 1 parent 0 {;%s;};block 2 parent 0 {;%s;}";
    String before = program.formatted(1, 2, "a = relu(X: x)", "b = tanh(X: y)");
    assertThat(diff(before, program.formatted(2, 1, "b = tanh(X: y)", "a = relu(X: x)")).changes())
        .isEmpty();
    assertThat(diff(before, program.formatted(2, 1, "a = relu(X: x)", "b = tanh(X: y)")).changes())
        .isNotEmpty();
  }

  @Test
  void seesWhatABodyReads() {
    String program = "block 0 {;%s;%s;};block 1 parent 0 {;b = tanh(X: a);}";
    String loop = "while() {sub_block: block 1}";
    assertThat(
            DiffReport.text(
                diff(
                    program.formatted("a = relu(X: x)", loop),
                    program.formatted(loop, "a = relu(X: x)"))))
        .contains("last write of a");
  }

  @Test
  void aSwapMattersExactlyWhenTheOpsDependOnEachOther() {
    Set<Boolean> outcomes = new HashSet<>();
    Random random = new Random(1);
    for (int round = 0; round < 500; round++) {
      List<Op> ops = new ArrayList<>();
      for (int i = 0; i < 8; i++) {
        ops.add(
            Op.of("scale")
                .withInput("X", "v" + random.nextInt(5))
                .withOutput("Out", "v" + random.nextInt(5))
                .with("bias", Value.of(i)));
      }
      Program before = program(ops);
      int first = random.nextInt(7);
      boolean depends =
          Dataflow.of(before).dependencies(first + 1).stream().anyMatch(on -> on.op() == first);
      Collections.swap(ops, first, first + 1);
      assertThat(Diff.of(before, program(ops)).isEmpty())
          .as(TextForm.print(before))
          .isEqualTo(!depends);
      outcomes.add(depends);
    }
    assertThat(outcomes).hasSize(2);
  }

  @Test
  void takesALongChain() {
    List<Op> ops = new ArrayList<>();
    for (int i = 0; i < 30_000; i++) {
      ops.add(Op.of("relu").withInput("X", "v" + i).withOutput("Out", "v" + (i + 1)));
    }
    Program before = program(ops);
    ops.set(15_000, ops.get(15_000).with("p", Value.of(1)));
    assertThat(Diff.of(before, program(ops)).changes()).hasSize(1);
  }

  private static Program program(List<Op> ops) {
    return Program.of(List.of(Block.of(0, Block.NONE, List.of(), ops)));
  }
}
