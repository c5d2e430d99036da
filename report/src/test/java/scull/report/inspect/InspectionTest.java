package scull.report.inspect;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.diagnostic.UsageException;
import scull.ir.testing.Fixtures;
import scull.ir.text.TextForm;
import scull.report.inspect.Inspection.Table;
import scull.report.inspect.Inspection.Tensor;
import scull.serialization.program.ProgramFiles;

final class InspectionTest {
  private static final String MODEL =
      """
      paddle_version 2006002
      var ids: int64[-1, 1] lod 1 feed
      var emb: float32[1000, 8] persistable parameter
      var w: float64[8, 2] persistable parameter
      var moment: float32[8, 2] persistable
      a = lookup_table(Ids: ids, W: emb) {is_sparse: true, op_device: "cpu"}
      b = lookup_table(Ids: ids, W: emb) {op_device: "cpu"}
      c = mul(X: a, Y: w) {op_device: "gpu:0"}
      """;

  @Test
  void describesAProgramAsText() {
    assertThat(InspectionText.render(inspect(MODEL)))
        .isEqualTo(
            """
            Paddle version: 2.6.2

            Blocks: 1
              block 0  3 ops  4 variables

            Ops: 3
              lookup_table  2
              mul           1

            Parameters: 2, 31.4 KiB
              emb  float32[1000, 8]  31.3 KiB
              w    float64[8, 2]     128 B

            Tables: 1
              emb  1,000 rows  width 8  2 lookups  remote

            Feeds: 1
              ids  int64[-1, 1] lod 1

            Devices:
              cpu    2 ops
              gpu:0  1 op
            """);
  }

  @Test
  void describesAProgramAsJson() throws IOException {
    assertThat(json(InspectionJson.render(inspect(MODEL))))
        .isEqualTo(
            json(
                """
                {"paddle_version": "2.6.2", "op_count": 3, "var_count": 4,
                 "blocks": [{"index": 0, "parent": -1, "ops": 3, "vars": 4}],
                 "ops": {"lookup_table": 2, "mul": 1},
                 "parameter_bytes": 32128, "parameters_marked": true,
                 "parameters": [
                   {"name": "emb", "dtype": "float32", "shape": [1000, 8], "bytes": 32000},
                   {"name": "w", "dtype": "float64", "shape": [8, 2], "bytes": 128}],
                 "tables": [{"name": "emb", "rows": 1000, "width": 8, "lookups": 2, "remote": true}],
                 "feeds": [{"name": "ids", "dtype": "int64", "shape": [-1, 1], "lod_level": 1}],
                 "devices": {"cpu": 2, "gpu:0": 1}}
                """));
  }

  @Test
  void infersParametersAndFeedsWhereNothingIsMarked() {
    Inspection old =
        inspect(
            """
            var x: float32[-1, 4]
            var trained: float32[4] persistable
            var sent: float32[4] persistable
            var frozen: float32[4] persistable
            var mean: float32[4] persistable
            var counter: int64[1] persistable
            var rate: float32[1] persistable
            var unused: float32[1] persistable
            y = sum(X: [x, trained, frozen])
            mean = batch_norm(X: y, Mean: mean)
            counter = increment(X: counter)
            g = sum_grad(X: y) {op_role: 1, op_role_var: ["sent", "g"]}
            trained = sgd(Param: trained, Grad: g, LearningRate: rate)
            """);
    assertThat(old.parametersMarked()).isFalse();
    assertThat(names(old.parameters())).containsExactly("trained", "sent", "frozen", "mean");
    assertThat(names(old.feeds())).containsExactly("x");
    assertThat(old.paddleVersion()).isEmpty();
  }

  @Test
  void ordersFeedsByTheirColumns() {
    assertThat(names(inspect("b = feed(X: f) {col: 1}\na = feed(X: f) {col: 0}").feeds()))
        .containsExactly("a", "b");
  }

  @Test
  void countsEachIdTensorOfAPull() {
    Inspection trainer =
        inspect(
            """
            var far: float32[10, 4]
            var near: float32[-1, 2]
            a, b = distributed_lookup_table(Ids: [x, y], W: far)
            c = lookup_table_v2(Ids: x, W: near) {is_sparse: false}
            """);
    assertThat(trainer.tables())
        .containsExactly(
            new Table("far", OptionalLong.of(10), OptionalLong.of(4), 2, true),
            new Table("near", OptionalLong.empty(), OptionalLong.of(2), 1, false));
  }

  @Test
  void describesAnIllFormedProgram() throws IOException {
    Inspection broken =
        inspect(
            """
            var shapeless: raw parameter feed
            var endless: float32[9000000000000, 9000000000000] parameter
            a = lookup_table(W: undeclared) {op_role_var: ["odd"], op_device: 3}
            b = lookup_table()
            """);
    assertThat(InspectionText.render(broken))
        .contains("Parameters: 2, at least 0 B", "undeclared  ? rows  width ?  0 lookups");
    JsonNode json = json(InspectionJson.render(broken));
    assertThat(json.at("/parameters/0/shape").isNull()).isTrue();
    assertThat(json.at("/parameters/1/bytes").isNull()).isTrue();
  }

  @ParameterizedTest
  @ValueSource(strings = {"main.pb", "main.pb.gz", "main.scull"})
  void findsTheMainProgramOfAFolder(String name, @TempDir Path folder) {
    assertThatThrownBy(() -> Inspection.of(folder)).isInstanceOf(UsageException.class);
    ProgramFiles.write(TextForm.parse(MODEL, "model"), folder.resolve(name));
    assertThat(Inspection.of(folder)).isEqualTo(inspect(MODEL));
  }

  @Test
  void describesEveryWildProgram() throws IOException {
    try (Stream<Path> files = Files.list(Fixtures.shared("wild"))) {
      List<Path> programs =
          files.filter(file -> file.toString().matches(".*\\.(pb|pdmodel|.*txt)")).toList();
      assertThat(programs).isNotEmpty();
      for (Path file : programs) {
        Inspection inspection = Inspection.of(file);
        assertThat(InspectionText.render(inspection)).contains("block 0");
        assertThat(json(InspectionJson.render(inspection)).get("op_count").asInt()).isPositive();
      }
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"dnn", "wide_deep", "deepfm", "slot_dnn"})
  void inferenceAgreesWithPaddlesMarks(String model) {
    Program marked = ProgramFiles.read(Fixtures.shared("corpus/models/" + model + "/main.pb"));
    List<Var> unmarked =
        marked.root().vars().stream().map(v -> v.with(Var.Flag.PARAMETER, false)).toList();
    // deepfm has a parameter that no op reads, which only its mark can reveal.
    List<String> read = marked.allOps().flatMap(op -> op.inputNames().stream()).toList();
    assertThat(Inspection.of(marked.withRoot(marked.root().withVars(unmarked))).parameters())
        .isNotEmpty()
        .isEqualTo(
            Inspection.of(marked).parameters().stream()
                .filter(p -> read.contains(p.name()))
                .toList());
  }

  private static Inspection inspect(String text) {
    return Inspection.of(TextForm.parse(text, "test"));
  }

  private static List<String> names(List<Tensor> tensors) {
    return tensors.stream().map(Tensor::name).toList();
  }

  private static JsonNode json(String text) throws IOException {
    return new ObjectMapper().readTree(text);
  }
}
