package scull.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static scull.cli.Outcome.scull;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import com.google.common.hash.Hashing;
import com.google.common.io.LittleEndianDataOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.op.RemoteOps;
import scull.ir.testing.Fixtures;
import scull.ir.testing.Sketch;
import scull.job.json.Json;
import scull.passes.serve.Signature;
import scull.serialization.files.OutputFiles;
import scull.serialization.program.ProgramFiles;
import scull.serialization.tensor.TensorHeader;

/** Export and infer, on a job with the table {@code emb}, the weight {@code w} and a constant. */
final class ServingCommandsTest {
  private static final String SHARD = "tables/000/part-000-00000";
  private static final String ROWS = "99 0 0 0 1 0 1 2 3 4 5 6 7 8\n2 0 0 0 1 0 0.5\n";
  private static final String HASHED = "18446744073709551615 0 0 0 1 0 1 2 3 4 5 6 7 8\n";

  @TempDir Path folder;
  private Path out;

  @BeforeEach
  void transpile() throws IOException {
    out = folder.resolve("out");
    Sketch sketch =
        Sketch.of(
            Sketch.training(
                "is_sparse: true",
                "z = elementwise_add(X: y, Y: state)\nloss = mean(X: z)",
                Sketch.SGD));
    ProgramFiles.write(sketch.main(), folder.resolve("model/main.pb"));
    ProgramFiles.write(sketch.startup(), folder.resolve("model/startup.pb"));
    scull("transpile", folder.resolve("model"), "--feeds", "i", "-o", folder.resolve("job"))
        .assertDone();
    save(ROWS, "full");
  }

  @Test
  void aLocalModelHoldsTheTableWithZerosForUntrainedRows() throws IOException {
    export().assertDone();
    assertThat(opsOf("m.pdmodel"))
        .containsExactly(
            "feed", "fill_constant", "lookup_table", "mul", "elementwise_add", "fetch");
    float[] table = new float[800];
    table[16] = 0.5f;
    IntStream.range(0, 8).forEach(column -> table[792 + column] = column + 1f);
    ByteArrayOutputStream expected = new ByteArrayOutputStream();
    expected.write(tensor(table, 100, 8));
    expected.write(weight(8));
    assertThat(out.resolve("m.pdiparams")).hasBinaryContent(expected.toByteArray());

    export("--legacy").assertDone();
    assertThat(out.resolve("m/__model__")).hasSameBinaryContentAs(out.resolve("m.pdmodel"));
    assertThat(out.resolve("m/__params__")).hasBinaryContent(expected.toByteArray());
  }

  @Test
  void hashedKeysNeedFeeds() throws IOException {
    save(ROWS + HASHED, "full");
    export().assertFailed(1, "\"emb\" has the key 18446744073709551615", "--lookups feeds");
    assertThat(out).isEmptyDirectory();
    export("--lookups", "feeds").assertDone();
    assertThat(Signature.of(ProgramFiles.read(out.resolve("m.pdmodel"))).feeds())
        .containsExactly("a");
    assertThat(out.resolve("m.pdiparams")).hasBinaryContent(weight(8));
    assertThat(Files.readAllLines(out.resolve("m.table-0.tsv")))
        .containsExactly(
            "99\t1 2 3 4 5 6 7 8",
            "2\t0.5 0.0 0.0 0.0 0.0 0.0 0.0 0.0",
            "18446744073709551615\t1 2 3 4 5 6 7 8");
  }

  @Test
  void aHashedTableGetsTheFormThatItsKeysNeed() throws IOException {
    Path config = Files.writeString(folder.resolve("job.yaml"), "tables: {emb: {bounded: false}}");
    Path job = folder.resolve("job");
    scull("transpile", folder.resolve("model"), "--feeds", "i", "--config", config, "-o", job)
        .assertDone();
    assertThat(export().err()).contains("hashed-keys");
    assertThat(opsOf("m.pdmodel")).contains("lookup_table");
    assertThat(opsOf("m.mapped.pdmodel")).doesNotContain("lookup_table");

    save(ROWS + HASHED, "full");
    assertThat(export().err()).contains("tables-beside");
    assertThat(opsOf("m.pdmodel")).doesNotContain("lookup_table");
    assertThat(out.resolve("m.table-0.rows")).hasSize(3 * (8 + 8 * 4));
    assertThat(out.resolve("m.mapped.pdmodel")).doesNotExist();
    export("--lookups", "local").assertFailed(1, "keys-beyond-rows");
  }

  @Test
  void theFirstKeyBeyondTheRowsIsRefused() throws IOException {
    save(ROWS.replace("99", "100"), "full");
    export().assertFailed(1, "keys-beyond-rows");
  }

  @Test
  void aFailureLeavesTheEarlierExportAndASuccessReplacesAllOfIt() throws IOException {
    export("--lookups", "feeds").assertDone();
    Files.writeString(folder.resolve("saved/" + SHARD), ROWS.replace("0.5", "0.6"));
    export().assertFailed(2, SHARD + " does not match its checksum");
    assertThat(out.toFile().list())
        .containsOnly(
            "m.pdmodel",
            "m.pdiparams",
            "m.table-0.tsv",
            "m.table-0.rows",
            "m.table-0.index",
            "m.export.json");
    assertThat(out.resolve("m.pdiparams")).hasBinaryContent(weight(8));
    save(ROWS, "full");
    export().assertDone();
    assertThat(out.toFile().list()).containsOnly("m.pdmodel", "m.pdiparams", "m.export.json");
  }

  @ParameterizedTest
  @CsvSource({"nan, NaN", "-inf, -Infinity", "-3.40282e+38, -3.40282E38"})
  void rowsThatDivergedAreRefused(String saved, String shown) throws IOException {
    save(ROWS.replace("0.5", saved), "full");
    export().assertFailed(1, "row 2 of \"emb\" holds " + shown);
    export("--lookups", "feeds").assertFailed(1, "row 2 of \"emb\" holds " + shown);
    assertThat(out.resolve("m.pdmodel")).doesNotExist();
  }

  @Test
  void aTableThatHasGrownGetsItsNewRowsFromTheInitializer() throws IOException {
    save(ROWS.replace("99", "49"), "full");
    Outcome outcome = export("--lookups", "feeds");
    outcome.assertDone();
    assertThat(outcome.err()).contains("has grown from 50 rows in the checkpoint to 100");
    List<String> lines = Files.readAllLines(out.resolve("m.table-0.tsv"));
    assertThat(lines).hasSize(52);
    assertThat(lines.get(2)).startsWith("50\t");
    assertThat(lines.subList(2, 52)).noneMatch(line -> line.endsWith(" 0.0"));
  }

  @Test
  void aDeltaIsExportedWithItsParent() throws IOException {
    saveDelta();
    export("--lookups", "feeds").assertDone();
    assertThat(Files.readAllLines(out.resolve("m.table-0.tsv")))
        .containsExactly("7\t7 7 7 7 7 7 7 7", "99\t1 2 3 4 5 6 7 8", "5\t5 5 5 5 5 5 5 5");
    float[] patched = {0.25f, 3, 0.25f, 0.25f, 0.25f, 0.25f, 4, 5};
    assertThat(out.resolve("m.pdiparams")).hasBinaryContent(tensor(patched, 8, 1));
    export("--changes-only").assertFailed(2, "changes alone cannot take its place");

    Files.writeString(folder.resolve("base/checkpoint.json"), " ", StandardOpenOption.APPEND);
    export().assertFailed(2, "is now another checkpoint");
    Files.delete(folder.resolve("base/checkpoint.json"));
    export().assertFailed(2, "delta-parent", "is missing");
  }

  @Test
  void changesLeaveOutARowThatDiffersOnlyInItsCounts() throws IOException {
    export("--changes-only").assertFailed(2, "is no delta");
    saveDelta();
    export("--changes-only", "--lookups", "local").assertFailed(2, "cannot be local");
    export("--changes-only").assertDone();
    assertThat(out.resolve("m.table-0.tsv")).hasContent("7\t7 7 7 7 7 7 7 7");
    assertThat(out.resolve("m.table-0.removed")).hasContent("2");
    assertThat(Json.read(out.resolve("m.export.json")))
        .containsEntry("checkpoint", checksum("saved"))
        .containsEntry("changes_since", checksum("base"));
  }

  @Test
  void inspectSummarizesACheckpointAndChecksIt() throws IOException {
    saveDelta();
    assertThat(scull("inspect", folder.resolve("saved")).out())
        .startsWith("Checkpoint: delta of " + folder.toRealPath().resolve("base"))
        .contains("emb  float32[any, 8]  2 rows changed, 1 removed", "w  float32[8, 1]");
    Files.write(folder.resolve("base/dense/short"), tensor(new float[7], 7, 1));
    scull("inspect", folder.resolve("base")).assertFailed(2, "does not match its checksum");
  }

  @Test
  void aBaseHoldsEverything() throws IOException {
    save(ROWS, "base");
    Outcome outcome = export();
    outcome.assertDone();
    assertThat(outcome.err()).doesNotContain("warning");
  }

  @Test
  void denseWeightsThatDivergedAreRefused() throws IOException {
    save(ROWS, "full", tensor(new float[] {0, 0, 0, 0, 0, 0, 0, Float.NaN}, 8, 1));
    export().assertFailed(1, "\"w\" holds NaN");
    assertThat(out.resolve("m.pdiparams")).doesNotExist();
  }

  @Test
  void aDamagedCheckpointIsRefusedByName() throws IOException {
    Files.writeString(folder.resolve("saved/" + SHARD), "99");
    export().assertFailed(2, SHARD + " has 2 of its");
    Files.delete(folder.resolve("saved/" + SHARD));
    export().assertFailed(2, SHARD + " is missing");
    Files.delete(folder.resolve("saved/checkpoint.json"));
    export().assertFailed(2, "is not a checkpoint", "run --save");
  }

  @ParameterizedTest
  @CsvSource({
    "'\"width\": 8', '\"width\": 9', '\"emb\" is float32[100, 9]'",
    "'\"w\":', '\"other\":', has no value for w",
    "'\"emb\":', '\"other\":', has no value for emb",
    "dense/w, dense/short, '\"w\" is float32[7, 1]'",
    "full, delta, '\"parent\" is missing'",
    "'\"format_version\": 1', '\"format_version\": 2', format version 2",
    "'\"shards\": 1', '\"shards\": 2', part-000-00001",
    "'\"programs\"', '\"other\"', '\"programs\" is missing'"
  })
  void anotherCheckpointIsRefusedByName(String from, String to, String words) throws IOException {
    Path manifest = folder.resolve("saved/checkpoint.json");
    Files.writeString(manifest, Files.readString(manifest).replaceFirst(Pattern.quote(from), to));
    export().assertFailed(2, words);
    assertThat(out).doesNotExist();
  }

  @Test
  void onlyTheForwardPassCanBeFetched() {
    export("--fetch", "los").assertFailed(2, "did you mean \"loss\"");
    export("--fetch", "a@GRAD").assertFailed(2, "not-predicted");
    export("--program", "other").assertFailed(2, "its programs are model");
    infer("y = relu(X: x)").assertFailed(2, "--fetch");
  }

  @Test
  void inferTakesTheJobsTableIds() {
    Path job = folder.resolve("ctr");
    scull("transpile", Fixtures.project("testdata/ctr"), "-o", job).assertDone();
    String tagsAlone =
        "var tag_emb: float32[40, 8] persistable\ny = lookup_table(Ids: i, W: tag_emb)";
    infer(tagsAlone, "--fetch", "y", "--job", job).assertDone();
    assertThat(ProgramFiles.read(out.resolve("test.pb")).allOps())
        .filteredOn(op -> op.type().startsWith("distributed"))
        .singleElement()
        .matches(
            op ->
                op.type().equals(RemoteOps.PULL)
                    && RemoteOps.tableId(op) == 1
                    && op.flag(RemoteOps.IS_TEST));
    infer(tagsAlone.replace("8]", "9]"), "--fetch", "y", "--job", job)
        .assertFailed(1, "table-width");
    infer(tagsAlone + "\nz = mul(X: y, Y: tag_emb)", "--fetch", "z", "--job", job)
        .assertFailed(1, "mul needs all of it");
    infer("y = lookup_table(Ids: i, W: emb)", "--fetch", "y", "--job", job)
        .assertFailed(1, "has no parameter emb");
  }

  @Test
  void anExportedModelGoesBackToServers() {
    export().assertDone();
    scull("infer", out.resolve("m"), "-o", out.resolve("test.pb")).assertDone();
    assertThat(opsOf("test.pb"))
        .containsExactly(
            "feed", "fill_constant", RemoteOps.PULL, "mul", "elementwise_add", "fetch");
  }

  @Test
  void optMakesATestProgramLocalAgainWhateverItsSize() {
    infer(
            "var emb: float32[100000000, 8] persistable parameter\ny = lookup_table_v2(Ids: i, W: emb) {is_sparse: true}",
            "--fetch",
            "y")
        .assertDone();
    assertThat(opsOf("test.pb")).containsExactly(RemoteOps.PULL);
    scull("opt", out.resolve("test.pb"), "--passes", "localize-lookups", "-o", out.resolve("l.pb"))
        .assertDone();
    assertThat(opsOf("l.pb")).containsExactly("lookup_table_v2");
  }

  private Stream<String> opsOf(String file) {
    return ProgramFiles.read(out.resolve(file)).allOps().map(Op::type);
  }

  private Outcome export(Object... flags) {
    Stream<Object> always =
        Stream.of(
            "export",
            folder.resolve("job"),
            "--checkpoint",
            folder.resolve("saved"),
            "--fetch",
            "z",
            "-o",
            out.resolve("m"));
    return scull(Stream.concat(always, Stream.of(flags)).toArray());
  }

  private Outcome infer(String program, Object... flags) {
    ProgramFiles.write(Sketch.of(program).main(), folder.resolve("forward.pb"));
    Stream<Object> always =
        Stream.of("infer", folder.resolve("forward.pb"), "-o", out.resolve("test.pb"));
    return scull(Stream.concat(always, Stream.of(flags)).toArray());
  }

  private void save(String rows, String kind) throws IOException {
    save(rows, kind, weight(8));
  }

  private void save(String rows, String kind, byte[] weight) throws IOException {
    ImmutableMap<String, byte[]> files =
        ImmutableMap.of(SHARD, rows.getBytes(UTF_8), "dense/w", weight, "dense/short", weight(7));
    files.forEach((name, content) -> OutputFiles.write(folder.resolve("saved/" + name), content));
    Map<String, Object> table =
        Json.object(
            "folder", "tables/000", "shards", 1, "width", 8, "accessor", "sparse", "rule", "sgd");
    Map<String, Object> manifest =
        Json.object(
            "format", "scull-checkpoint",
            "format_version", 1,
            "kind", kind,
            "weights", Json.object("w", "dense/w"),
            "tables", Json.object("emb", table),
            "programs", List.of(Json.object("state", Json.object())),
            "files", Maps.transformValues(files, content -> content.length),
            "checksums",
                Maps.transformValues(
                    files, content -> Hashing.sha256().hashBytes(content).toString()));
    Files.writeString(folder.resolve("saved/checkpoint.json"), Json.write(manifest));
  }

  /** It adds row 7, removes row 2, counts a show of row 99, and changes three rows of w. */
  private void saveDelta() throws IOException {
    save(ROWS + "5 0 0 0 1 0 5 5 5 5 5 5 5 5\n", "base");
    Files.move(folder.resolve("saved"), folder.resolve("base"));
    ImmutableMap<String, byte[]> files =
        ImmutableMap.of(
            SHARD,
            "7 0 0 0 1 0 7 7 7 7 7 7 7 7\n99 0 0 0 2 0 1 2 3 4 5 6 7 8\n".getBytes(UTF_8),
            "removed",
            longs(2),
            "rows",
            longs(1, 6, 7),
            "values",
            tensor(new float[] {3, 4, 5}, 3, 1));
    files.forEach((name, content) -> OutputFiles.write(folder.resolve("saved/" + name), content));
    Map<String, Object> table =
        Json.object("folder", "tables/000", "shards", 1, "removed", "removed");
    Map<String, Object> manifest =
        Json.object(
            "format", "scull-checkpoint",
            "format_version", 1,
            "kind", "delta",
            "parent", Json.object("folder", "../base", "checksum", checksum("base")),
            "weights", Json.object(),
            "tables", Json.object(),
            "weight_changes", Json.object("w", Json.object("rows", "rows", "values", "values")),
            "table_changes", Json.object("emb", table),
            "programs", List.of(),
            "files", Maps.transformValues(files, content -> content.length));
    Files.writeString(folder.resolve("saved/checkpoint.json"), Json.write(manifest));
  }

  private String checksum(String checkpoint) throws IOException {
    byte[] manifest = Files.readAllBytes(folder.resolve(checkpoint + "/checkpoint.json"));
    return Hashing.sha256().hashBytes(manifest).toString();
  }

  private static byte[] longs(long... values) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    TensorHeader.write(TensorType.of(DataType.INT64, values.length), bytes);
    LittleEndianDataOutputStream data = new LittleEndianDataOutputStream(bytes);
    for (long value : values) {
      data.writeLong(value);
    }
    return bytes.toByteArray();
  }

  private static byte[] weight(int rows) throws IOException {
    float[] values = new float[rows];
    Arrays.fill(values, 0.25f);
    return tensor(values, rows, 1);
  }

  private static byte[] tensor(float[] values, long... shape) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    TensorHeader.write(TensorType.of(DataType.FLOAT32, shape), bytes);
    LittleEndianDataOutputStream data = new LittleEndianDataOutputStream(bytes);
    for (float value : values) {
      data.writeFloat(value);
    }
    return bytes.toByteArray();
  }
}
