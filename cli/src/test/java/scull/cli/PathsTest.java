package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static scull.cli.Outcome.scull;

import com.google.common.collect.ImmutableMap;
import com.google.protobuf.ByteString;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scull.cli.fuzz.Bench;
import scull.ir.diagnostic.Diagnostics;
import scull.job.Job;
import scull.job.Sources;
import scull.job.Transpiler;
import scull.job.json.Json;
import scull.plan.spec.JobSpec;

/** Neither a variable's name nor a manifest leads out of a folder. */
final class PathsTest {
  @TempDir Path folder;
  private Bench bench;

  @BeforeEach
  void setUp() throws IOException {
    bench = new Bench(folder);
  }

  @ParameterizedTest
  @ValueSource(strings = {"--mode=geo", "--auto-place", "--runtime=classic"})
  void filesAreNamedAlikeWhateverTheVariablesAreCalled(String flag) throws IOException {
    Path renamed = new ReportedJobs(folder).edited(PathsTest::rename);
    List<String> plain = written(ReportedJobs.CTR, flag);
    Path manifest = bench.checkpoint().resolve("checkpoint.json");
    Files.writeString(
        manifest,
        Files.readString(manifest).replaceAll("\"(id_emb|hidden\\.w)\":", "\"../../$1\":"));
    assertThat(written(renamed, flag)).isEqualTo(plain).contains("a/b/model.table-0.tsv");
  }

  @ParameterizedTest
  @ValueSource(strings = {"../heter/input", "/", "input/../../heter/input", "\\u0000"})
  void aJobCannotNameAFolderOutsideItself(String path) throws IOException {
    Path job = bench.job("tables");
    ReportedJobs.replace(
        job.resolve("job.json"), "\"input\": \"input\"", "\"input\": \"" + path + "\"");
    scull("check", job).assertFailed(1, "error[damaged-job]");
    scull("explain", job).assertFailed(2, "error[damaged-job]");
    export(job, folder.resolve("out/m")).assertFailed(2, "error[damaged-job]");
  }

  @Test
  void aPathOfManyPartsIsRefusedWithoutRecursion() throws IOException {
    Path job = bench.job("tables");
    ReportedJobs.replace(
        job.resolve("job.json"), "\"trainer/eval.pb\"", "\"" + "a/".repeat(100_000) + "../x.pb\"");
    scull("check", job).assertFailed(1, "error[damaged-job]");
    scull("diff", job, job).assertFailed(2, "error[damaged-job]");
  }

  @Test
  void aCheckpointCannotNameAFileOutsideItself() throws IOException {
    ReportedJobs.replace(
        bench.checkpoint().resolve("checkpoint.json"),
        "dense/hidden.w",
        "../checkpoint/dense/hidden.w");
    export(bench.job("tables"), folder.resolve("out/m"))
        .assertFailed(2, "error[damaged-checkpoint]");
  }

  @Test
  void anEarlierExportCannotHaveFilesRemovedOutsideItsFolder() throws IOException {
    Path kept = Files.writeString(folder.resolve("kept"), "");
    Path out = Files.createDirectory(folder.resolve("out"));
    Files.createSymbolicLink(out.resolve("link"), folder);
    Files.writeString(
        out.resolve("m.export.json"),
        Json.write(
            Json.object(
                "format",
                "scull-export",
                "files",
                List.of("../kept", "link/kept", kept.toString()))));
    export(bench.job("tables"), out.resolve("m")).assertDone();
    assertThat(kept).exists();
  }

  @Test
  void aJobMadeByHandCannotBeWrittenOutsideItsFolder() {
    Job sound =
        Transpiler.transpile(
            List.of(Sources.read(ReportedJobs.CTR)), JobSpec.builder().build(), new Diagnostics());
    Job job =
        new Job(
            sound.plan(),
            sound.roles(),
            ImmutableMap.of("../../escaped", ByteString.EMPTY),
            sound.traffic());
    assertThatThrownBy(() -> job.write(folder.resolve("job"))).hasMessageContaining("outside");
    assertThat(folder.resolve("escaped")).doesNotExist();
  }

  private static String rename(String text) {
    return text.replaceAll("id_emb|hidden\\.w", "../../$0");
  }

  private List<String> written(Path model, String flag) throws IOException {
    Path watched = Files.createTempDirectory(folder, "watched");
    Path job = watched.resolve("a/b/job");
    scull("transpile", model, "-o", job, flag).assertDone();
    export(job, job.resolveSibling("model")).assertDone();
    try (Stream<Path> files = Files.walk(watched)) {
      return files.map(file -> watched.relativize(file).toString()).sorted().toList();
    }
  }

  private Outcome export(Path job, Path prefix) {
    return scull(
        "export",
        job,
        "--checkpoint",
        bench.checkpoint(),
        "--fetch",
        Bench.fetch(),
        "--lookups",
        "feeds",
        "-o",
        prefix);
  }
}
