package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.cli.Outcome.scull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.testing.Fixtures;
import scull.ir.testing.Sketch;
import scull.serialization.program.ProgramFiles;

final class TranspileCommandTest {
  private static final Path CTR = Fixtures.project("testdata/ctr");

  @TempDir Path scratch;
  private Path job;

  @BeforeEach
  void nameTheJob() {
    job = scratch.resolve("job");
  }

  @Test
  void writesAWholeFolderAndPrintsTheVerdicts() throws IOException {
    Outcome outcome = scull("transpile", CTR, "-o", job, "--trainers=9");
    outcome.assertDone();
    assertThat(outcome.out())
        .contains("async, 2 servers, 9 trainers")
        .containsSubsequence("exact", "hidden.w", "approximate", "id_emb")
        .doesNotContain("warning");
    assertThat(outcome.err()).contains("warning[approximate]");
    assertThat(manifest().get("files"))
        .map(JsonNode::asText)
        .contains("tables.pbtxt", "trainer/main.pb", "input/startup.pb")
        .allMatch(file -> Files.isRegularFile(job.resolve(file)));
    assertThat(job.resolve("input/main.pb")).hasSameBinaryContentAs(CTR.resolve("main.pb"));
    assertThat(scratch.toFile().list()).containsExactly("job");
  }

  @Test
  void printsJson() throws IOException {
    JsonNode summary =
        new ObjectMapper().readTree(scull("transpile", CTR, "-o", job, "--json").out());
    assertThat(summary.get("pulls").asInt()).isEqualTo(2);
    assertThat(summary.get("verdicts")).isEqualTo(manifest().get("verdicts")).hasSize(6);
  }

  @Test
  void takesTheTwoProgramsApartAndNeverGuessesTheFeedsOrder() throws IOException {
    Outcome outcome =
        scull(
            "transpile",
            "--main",
            CTR.resolve("main.pb"),
            "--startup",
            CTR.resolve("startup.pb"),
            "-o",
            job);
    outcome.assertDone();
    assertThat(outcome.err()).contains("feeds-unordered");
    assertThat(manifest().at("/roles/0/feeds_ordered").asText()).isEqualTo("false");
    scull("transpile", "--main", CTR.resolve("main.pb"), "-o", job)
        .assertFailed(2, "both --main and --startup");
  }

  @Test
  void flagsOverrideJobYaml() throws IOException {
    Path config =
        Files.writeString(
            scratch.resolve("job.yaml"), "mode: geo\nservers: 3\ntrainers: 4\nfeeds: [user]\n");
    scull(
            "transpile",
            CTR,
            "-o",
            job,
            "--config",
            config,
            "--mode",
            "sync",
            "--trainers",
            2,
            "--feeds",
            "dense,label,user,item,context,tags")
        .assertDone();
    JsonNode manifest = manifest();
    assertThat(
            Stream.of("/mode", "/servers", "/trainers", "/roles/0/feeds/0/name")
                .map(key -> manifest.at(key).asText()))
        .containsExactly("sync", "3", "2", "dense");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      --feeds=user,labl    | 1 | did you mean "label"?
      --feeds=user         | 1 | feed-missing
      --mode=fl            | 2 | fl-mode
      --mode=asink         | 2 | did you mean "async"?
      --config=absent.yaml | 2 | no such file
      """)
  void aFailureWritesNothing(String option, int status, String words) {
    scull("transpile", CTR, "-o", job, option).assertFailed(status, words);
    assertThat(scratch).isEmptyDirectory();
  }

  @Test
  void saysWhatIsNoModel() {
    scull("transpile", scratch.resolve("absent"), "-o", job).assertFailed(2, "does not exist");
    scull("transpile", scratch, "-o", job).assertFailed(2, "has no main.pb");
    scull("transpile", CTR.resolve("main.pb"), "-o", job).assertFailed(2, "a model is two");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "",
        "[]",
        "{\"feeds\": [\"label\"",
        "{} {\"feeds\": []}",
        "{\"feeds\": [{\"name\": \"label\"}]}",
        "{\"feeds\": [], \"feeds\": []}"
      })
  void refusesAModelJsonThatItWouldMisread(String json) throws IOException {
    Files.copy(CTR.resolve("main.pb"), scratch.resolve("main.pb"));
    Files.copy(CTR.resolve("startup.pb"), scratch.resolve("startup.pb"));
    Files.writeString(scratch.resolve("model.json"), json);
    scull("transpile", scratch, "-o", job).assertFailed(2, "model.json");
  }

  @Test
  void replacesItsOwnJobWholeOrNotAtAll() throws IOException {
    scull("transpile", CTR, "-o", job).assertDone();
    scull("transpile", CTR, "-o", job, "--mode=half-async", "--trainers=9", "--strict")
        .assertFailed(1, "approximate");
    assertThat(manifest().get("mode").asText()).isEqualTo("async");
    assertThat(job.resolve("trainer/trainer.pbtxt")).exists();

    scull("transpile", CTR, "-o", job, "--mode=geo", "--runtime=classic").assertDone();
    assertThat(manifest().get("mode").asText()).isEqualTo("geo");
    assertThat(job.resolve("trainer")).doesNotExist();
    assertThat(scratch.toFile().list()).containsExactly("job");
  }

  @ParameterizedTest
  @ValueSource(strings = {"job", "job/notes.txt", "job/job.json", "job/trainer/main.pb"})
  void neverReplacesWhatItDidNotWrite(String file) throws IOException {
    Path precious = scratch.resolve(file);
    Files.createDirectories(precious.getParent());
    Files.writeString(precious, "{}");
    scull("transpile", CTR, "-o", job).assertFailed(2, "output-exists");
    assertThat(precious).hasContent("{}");
  }

  @Test
  void neverReplacesATreeOfEmptyFolders() throws IOException {
    Path precious = Files.createDirectories(job.resolve("results/monday"));
    scull("transpile", CTR, "-o", job).assertFailed(2, "output-exists", "results");
    assertThat(precious).exists();
  }

  @Test
  void neverReplacesAJobToWhichTheUserAddedAFile() throws IOException {
    scull("transpile", CTR, "-o", job).assertDone();
    Path precious = Files.writeString(job.resolve("trainer/notes.txt"), "mine");
    scull("transpile", CTR, "-o", job).assertFailed(2, "trainer/notes.txt");
    assertThat(precious).hasContent("mine");
  }

  @Test
  void writesThroughALinkedFolder() throws IOException {
    Path link = Files.createSymbolicLink(scratch.resolve("link"), scratch);
    scull("transpile", CTR, "-o", link.resolve("job")).assertDone();
    assertThat(job.resolve("job.json")).exists();
  }

  private JsonNode manifest() throws IOException {
    return new ObjectMapper().readTree(job.resolve("job.json").toFile());
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "--servers 0",
        "--servers -1",
        "--servers 10001",
        "--servers 99999999999",
        "--trainers 0",
        "--trainers two",
        "--runtime classic --trainers 10001",
        "--mode fast",
        "--runtime new",
        "--feeds ,",
        "--feeds label,,user",
        "--feeds label,label"
      })
  void aWrongFlagValueIsWrongUsage(String flags) {
    for (String command : List.of("transpile", "opt --passes prune-vars")) {
      List<Object> words = new ArrayList<>(List.of((command + " " + flags).split(" ")));
      words.addAll(List.of("-o", job, CTR));
      scull(words.toArray()).assertFailed(2, "error[");
    }
    assertThat(job).doesNotExist();
  }

  @Test
  void givenValuesGoIntoTheJobAndFollowItsCopy(@TempDir Path scratch) throws IOException {
    Path model = Files.createDirectories(scratch.resolve("model/values")).resolve("..");
    Sketch sketch = Sketch.of(Sketch.training(Sketch.SGD));
    ProgramFiles.write(sketch.main(), model.resolve("main.pb"));
    ProgramFiles.write(sketch.startup(), model.resolve("startup.pb"));
    Files.writeString(model.resolve("values/names.json"), "{\"names\": [\"emb\"]}");
    Path job = scratch.resolve("job");
    assertThat(scull("transpile", model, "-o", job).err())
        .contains("model-values", "the value of \"emb\", is missing");

    byte[] value = {0, -1, 3};
    Files.write(model.resolve("values/0"), value);
    for (int again = 0; again < 2; again++) {
      scull("transpile", model, "-o", job).assertDone();
    }
    Path copy = scratch.resolve("copy");
    scull("mend", job, "-o", copy).assertDone();
    assertThat(copy.resolve("input/values/0")).hasBinaryContent(value);
    for (String command : new String[] {"check", "explain"}) {
      scull(command, copy).assertDone();
    }
    scull("diff", job, copy).assertDone();
    Files.write(copy.resolve("input/values/0"), new byte[] {1});
    assertThat(scull("diff", job, copy).out()).contains("input/values/0");
  }
}
