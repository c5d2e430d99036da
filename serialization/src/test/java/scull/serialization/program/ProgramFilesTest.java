package scull.serialization.program;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16BE;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.Program;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.UsageException;
import scull.ir.text.TextForm;

final class ProgramFilesTest {
  private static final Program PROGRAM =
      TextForm.parse(
          """
          var x: float32[-1, 4] lod 1 feed
          var "权重": float32[4, 2] persistable parameter
          y = mul(X: x, Y: "权重") {note: "dense_tensor", scale: 0.5}
          """,
          "sample");

  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({
    "a.pb, 0a",
    "a.pdmodel, 0a",
    "__model__, 0a",
    "A.PB, 0a",
    "a.pbtxt, 626c",
    "a.prototxt, 626c",
    "a.scull, 7363",
    "a.pb.gz, 1f8b",
    "a.pbtxt.gz, 1f8b",
    "a.scull.gz, 1f8b"
  })
  void writesByNameAndReadsByContent(String name, String opening) throws IOException {
    byte[] content = written(name);
    assertThat(HexFormat.of().formatHex(content)).startsWith(opening);
    assertThat(ProgramFiles.read(file(content))).isEqualTo(PROGRAM);
  }

  @ParameterizedTest
  @ValueSource(strings = {"a.txt", "a.gz", "pb", "a.pb.zip"})
  void refusesToGuessAFormat(String name) {
    assertThatThrownBy(() -> ProgramFiles.write(PROGRAM, folder.resolve(name)))
        .isInstanceOf(UsageException.class)
        .hasMessageContaining("unknown-extension");
    assertThat(folder).isEmptyDirectory();
  }

  @ParameterizedTest
  @ValueSource(strings = {"a.pbtxt", "a.scull"})
  void readsTextAsEditorsSaveIt(String name) throws IOException {
    String text = "\n# a note\n" + new String(written(name), UTF_8);
    assertThat(ProgramFiles.read(file(text.getBytes(UTF_8)))).isEqualTo(PROGRAM);
    for (Charset charset : List.of(UTF_8, UTF_16LE, UTF_16BE)) {
      for (String lineEnd : List.of("\n", "\r\n", "\r")) {
        byte[] content = ("\uFEFF" + text.replace("\n", lineEnd)).getBytes(charset);
        assertThat(ProgramFiles.read(file(content))).isEqualTo(PROGRAM);
      }
    }
  }

  @Test
  void readsTheNamesThatPaddle3Prints() throws IOException {
    String text =
        new String(written("a.pbtxt"), UTF_8)
            .replace("LOD_TENSOR", "DENSE_TENSOR")
            .replace("lod_tensor", "dense_tensor")
            .replace("lod_level", "legacy_lod_level");
    assertThat(ProgramFiles.read(file(text.getBytes(UTF_8)))).isEqualTo(PROGRAM);
  }

  @ParameterizedTest
  @ValueSource(strings = {"a.pb", "a.pb.gz", "a.pbtxt", "a.scull"})
  void noticesACutAtAnyByte(String name) throws IOException {
    byte[] whole = written(name);
    // The first few bytes are too few to show the format, and the last may be a line break.
    for (int length = 1; length < whole.length - 1; length++) {
      Path cut = file(Arrays.copyOf(whole, length));
      if (name.endsWith(".scull") && length <= 8) {
        continue;
      }
      boolean splitsACharacter = name.endsWith(".scull") && (whole[length] & 0xC0) == 0x80;
      assertThat(refusal(cut).code())
          .as("at %d", length)
          .contains(splitsACharacter ? "text-encoding" : length > 8 ? "cut-off" : "");
    }
  }

  @Test
  void noticesACutBetweenBlocks() throws IOException {
    String firstBlock =
        """
        blocks { idx: 0 parent_idx: -1 ops { type: 'while'
          attrs { name: 'op_namescope' type: STRING s: '/' }
          attrs { name: 'sub_block' type: BLOCK block_idx: 1 } } }
        """;
    assertThat(refusal(file(RoundTrips.message(firstBlock).toByteArray())).message())
        .endsWith("is cut off: it ends before block 1, which a while op runs");
    Path wholeButIllFormed = file((firstBlock + "version { version: 0 }").getBytes(UTF_8));
    assertThat(ProgramFiles.read(wholeButIllFormed).blocks()).hasSize(1);
  }

  @ParameterizedTest
  @CsvSource({
    "'', empty-file",
    "efbbbf0d0a, empty-file",
    "1f8b080000000000000303000000000000000000, empty-file",
    "1f8b0800000000000003ffffffff, damaged-gzip",
    "00000000 0000000000000000 00000000 04000000 08051001 0000803f, weights-file",
    "00000000 0100000000000000 1000000000000000 0000000000000000, weights-file",
    "80049510000000000000007d94, weights-file",
    "934e554d50590100, weights-file",
    "00000000 0000000000000000 00000000 00000000 00000000, not-a-program",
    "89504e470d0a1a0a0000000d, not-a-program",
    "22020800, no-blocks",
    "0a020800, incomplete-program",
    "0a06080010002200, incomplete-program",
    "0a0408001000ff, cut-off-file",
    "0a040800100f07, damaged-program",
    "2320636166e90a626c6f636b73207b7d, text-encoding"
  })
  void namesWhatABinaryFileIs(String hex, String code) throws IOException {
    assertThat(refusal(file(HexFormat.of().parseHex(hex.replace(" ", "")))).code()).isEqualTo(code);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          version https://git-lfs.github.com/spec/v1           | git-lfs-pointer
          {"base_code":{"magic":"pir","version":1},"program":{ | pir-program
          {"feeds": []}                                        | not-a-program
          <!DOCTYPE html>                                      | not-a-program
          { // block 0                                         | program-summary
          version { version: 1 }                               | no-blocks
          blocks { idx: zero }                                 | protobuf-text
          blocks { idx: 0 parent_idx: 0 } # unknown fields: z  | protobuf-text
          var x float32                                        | text-syntax
          """)
  void namesWhatATextFileIs(String text, String code) throws IOException {
    assertThat(refusal(file(text.getBytes(UTF_8))).code()).isEqualTo(code);
  }

  @Test
  void pointsAtAFieldThatIsNotInTheSchema() throws IOException {
    Path file = file("blocks {\n idx: 0\n colour: 3\n}\n".getBytes(ISO_8859_1));
    assertThat(refusal(file).message()).endsWith("there is no field \"colour\" here");
    assertThat(refusal(file).location()).isEqualTo(file + ":3");
  }

  @Test
  void namesAMissingFileAndAFolder() {
    assertThat(refusal(folder.resolve("absent.pb")).code()).isEqualTo("missing-file");
    assertThat(refusal(folder).code()).isEqualTo("not-a-file");
  }

  @ParameterizedTest
  @ValueSource(strings = {"a.pb", "a.pb.gz", "a.pbtxt", "a.scull"})
  void damageGivesAProgramOrADiagnostic(String name) throws IOException {
    byte[] whole = written(name);
    Random random = new Random(1);
    int refused = 0;
    for (int i = 0; i < 300; i++) {
      byte[] damaged = whole.clone();
      damaged[random.nextInt(damaged.length)] = (byte) random.nextInt();
      try {
        assertThat(ProgramFiles.read(file(damaged)).blocks()).isNotEmpty();
      } catch (UsageException e) {
        refused++;
      }
    }
    assertThat(refused).isPositive();
  }

  private static Diagnostic refusal(Path file) {
    Diagnostic refusal =
        assertThrows(UsageException.class, () -> ProgramFiles.read(file)).diagnostics().get(0);
    assertThat(refusal.render()).contains(file.toString()).contains("help: ");
    return refusal;
  }

  private byte[] written(String name) throws IOException {
    ProgramFiles.write(PROGRAM, folder.resolve(name));
    return Files.readAllBytes(folder.resolve(name));
  }

  private Path file(byte[] content) throws IOException {
    Files.deleteIfExists(folder.resolve("given"));
    return Files.write(folder.resolve("given"), content);
  }
}
