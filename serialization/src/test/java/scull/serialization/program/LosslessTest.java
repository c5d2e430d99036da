package scull.serialization.program;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static scull.serialization.program.RoundTrips.FORMATS;
import static scull.serialization.program.RoundTrips.assertSurvives;
import static scull.serialization.program.RoundTrips.message;
import static scull.serialization.program.RoundTrips.read;

import com.google.common.collect.ImmutableList;
import com.google.protobuf.UnknownFieldSet;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.Attribute;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Residue;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.VarType;
import scull.serialization.proto.FrameworkProto.ProgramDesc;

final class LosslessTest {
  @TempDir Path folder;

  @Test
  void randomMessagesSurviveEveryFormat() throws IOException {
    for (long seed = 0; seed < 400; seed++) {
      assertSurvives(new RandomMessages(seed * 7919).program(), FORMATS, folder);
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          type: INT i: -3                          | Int32[value=-3]
          type: LONG l: 5000000000                 | Int64[value=5000000000]
          type: FLOAT f: -0.0                      | Float32[value=-0.0]
          type: FLOAT64 float64: nan               | Float64[value=NaN]
          type: BOOLEAN b: false                   | Bool[value=false]
          type: STRING s: "é"                      | Text[value=é]
          type: INTS                               | Int32s[values=[]]
          type: LONGS longs: [1, 2]                | Int64s[values=[1, 2]]
          type: FLOATS floats: [inf, -inf]         | Float32s[values=[Infinity, -Infinity]]
          type: FLOAT64S float64s: 0.1             | Float64s[values=[0.1]]
          type: BOOLEANS bools: true               | Bools[values=[true]]
          type: STRINGS strings: ["a", "b"]        | Texts[values=[a, b]]
          type: BLOCK block_idx: 0                 | BlockRef[index=0]
          type: BLOCKS blocks_idx: 0               | BlockRefs[indices=[0]]
          type: VAR var_name: "v"                  | VarRef[name=v]
          type: VARS vars_name: "v"                | VarRefs[names=[v]]
          type: SCALAR scalar {type: LONG i: 4}    | OfLong[value=4]
          type: SCALAR scalar {type: BOOLEAN b: t} | OfBool[value=true]
          type: SCALAR scalar {type: COMPLEX128 c {r: 1 i: 2}} | OfComplex[real=1.0, imaginary=2.0]
          type: SCALARS scalars {type: FLOAT64 r: 2}           | Scalars[values=[OfDouble[value=2.0]]]
          """)
  void modelsEveryKindOfAttribute(String saved, String value) throws IOException {
    ProgramDesc program = withOp("attrs { name: 'a' " + saved + " }");
    Attribute attribute = read(program).root().ops().get(0).attributes().get(0);
    assertThat(attribute.value()).hasToString(value);
    assertThat(attribute.residue()).isEqualTo(Residue.NONE);
    assertSurvives(program, FORMATS, folder);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          SELECTED_ROWS    | selected_rows { data_type: FP8_E5M2 dims: [-1, 3] }
          LOD_TENSOR       | lod_tensor { tensor { data_type: FP8_E5M2 dims: [-1, 3] } }
          LOD_TENSOR_ARRAY | tensor_array { tensor { data_type: FP8_E5M2 dims: [-1, 3] } lod_level: 0 }
          READER           | reader { lod_tensor { tensor { data_type: FP8_E5M2 dims: [-1, 3] } } }
          STRING           | string { data_type: FP8_E5M2 dims: [-1, 3] }
          STRINGS          | strings { data_type: FP8_E5M2 dims: [-1, 3] }
          VOCAB            | vocab { data_type: FP8_E5M2 dims: [-1, 3] }
          SPARSE_COO       | sparse_coo { data_type: FP8_E5M2 dims: [-1, 3] }
          SPARSE_CSR       | sparse_csr { data_type: FP8_E5M2 dims: [-1, 3] }
          """)
  void modelsEveryKindOfTensor(VarType.Kind kind, String saved) throws IOException {
    ProgramDesc program = withVar("type { type: " + kind + " " + saved + " }");
    Var variable = read(program).root().vars().get(0);
    assertThat(variable.type().kind()).isEqualTo(kind);
    assertThat(variable.tensor().orElseThrow().dataType()).isEqualTo(DataType.FLOAT8_E5M2);
    assertThat(variable.tensor().orElseThrow().shape()).containsExactly(-1L, 3L);
    assertThat(variable.residue()).isEqualTo(Residue.NONE);
    assertSurvives(program, FORMATS, folder);
  }

  @Test
  void keepsDuplicateMissingAndMismatchedAttributes() throws IOException {
    ProgramDesc program =
        withOp(
            """
            attrs { name: 'a' type: INT i: 1 }
            attrs { name: 'a' type: INT i: 2 f: 9 }
            attrs { name: 'b' type: INT }
            attrs { name: 'c' type: FLOAT s: 'text' }
            """);
    assertThat(read(program).root().ops().get(0).attributes())
        .extracting(Attribute::value)
        .containsExactly(
            Value.of(1), Value.of(2), new Value.Unrecognized(), new Value.Unrecognized());
    assertSurvives(program, FORMATS, folder);
  }

  @Test
  void namesThatAreNotUtf8StayDistinctAndCanBeMoved() throws IOException {
    Program program = read(withOp("inputs { parameter: 'X' arguments: ['a\\304', 'a\\343'] }"));
    List<String> names = program.root().ops().get(0).input("X");
    Op moved = Op.of("op").withOutput("Out", names.get(1), names.get(0));
    assertThat(saved(program.withRoot(program.root().withOps(List.of(moved)))))
        .isEqualTo(withOp("outputs { parameter: 'Out' arguments: ['a\\343', 'a\\304'] }"));
  }

  @Test
  void aNewTypeReplacesTheShapeThatPaddleLeftBehind() throws IOException {
    ProgramDesc stale =
        withVar(
            """
            type { type: SELECTED_ROWS selected_rows { data_type: FP32 dims: 5 }
                   lod_tensor { tensor { data_type: FP32 dims: 7 } } }
            """);
    assertSurvives(stale, FORMATS, folder);
    Program program = read(stale);
    Var variable = program.root().vars().get(0);
    Var dense = variable.withType(VarType.dense(variable.tensor().orElseThrow()));
    assertThat(saved(program.withRoot(program.root().withVars(List.of(dense)))))
        .isEqualTo(
            withVar(
                "type { type: LOD_TENSOR"
                    + " lod_tensor { tensor { data_type: FP32 dims: 5 } lod_level: 0 } }"));
  }

  @Test
  void protobufTextWithUnknownFieldsSuitsAStockParser() throws IOException {
    ProgramDesc plain = withOp("");
    ProgramDesc.Builder newer = plain.toBuilder();
    newer
        .getBlocksBuilder(0)
        .getOpsBuilder(0)
        .setUnknownFields(UnknownFieldSet.newBuilder().mergeVarintField(9, 5).build());
    String text = ProtobufTextPrinter.print(newer.build());
    assertThat(text).contains("  ops {  # unknown fields: 4805\n");
    assertThat(message(text)).isEqualTo(plain);
  }

  @Test
  void refusesAVariableAttributeThatTheFormatCannotHold() {
    Var plain = Var.of("v", TensorType.of(DataType.BOOL));
    ImmutableList<Attribute> attributes = ImmutableList.of(Attribute.of("a", Value.of(1f)));
    Var variable = new Var("v", plain.type(), plain.flags(), attributes, Residue.NONE);
    Program empty = Program.empty();
    assertThatThrownBy(() -> saved(empty.withRoot(empty.root().withVars(List.of(variable)))))
        .hasMessageContaining("var-attribute-kind");
  }

  @Test
  void refusesAResidueThatIsNotProtobuf() {
    Program empty = Program.empty();
    Residue residue = Residue.of(new byte[] {0x0a, 0x7f});
    Program program = new Program(empty.blocks(), empty.version(), empty.opVersions(), residue);
    assertThatThrownBy(() -> saved(program)).hasMessageContaining("damaged-residue");
  }

  private static ProgramDesc saved(Program program) throws IOException {
    return ProgramDesc.parseFrom(ProgramFiles.toBytes(program));
  }

  private static ProgramDesc withOp(String fields) throws IOException {
    return message("blocks { idx: 0 parent_idx: -1 ops { type: 'op' " + fields + " } }");
  }

  private static ProgramDesc withVar(String fields) throws IOException {
    return message("blocks { idx: 0 parent_idx: -1 vars { name: 'v' " + fields + " } }");
  }
}
