package scull.cli;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static scull.cli.Outcome.scull;
import static scull.cli.ReportedJobs.CTR;

import com.fasterxml.jackson.databind.JsonNode;
import com.google.common.collect.Lists;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.testing.Sketch;
import scull.serialization.program.ProgramFiles;

final class ExplainCommandTest {
  private static final String HETER = "--heter --auto-place";
  private static final String CLASSIC = "--runtime classic";

  private final ReportedJobs jobs;

  ExplainCommandTest(@TempDir Path folder) {
    jobs = new ReportedJobs(folder);
  }

  private static JsonNode explain(Path job, int batchSize) throws IOException {
    Outcome outcome = scull("explain", job, "--json", "--batch-size", batchSize);
    outcome.assertDone();
    return ReportedJobs.json(outcome);
  }

  private static JsonNode find(JsonNode list, String key, String value) {
    return Lists.newArrayList(list).stream()
        .filter(item -> item.get(key).asText().equals(value))
        .findFirst()
        .orElseThrow();
  }

  /** The bytes per step, by what they carry. */
  private static Map<String, Long> traffic(JsonNode job, String from, String to) {
    Map<String, Long> bytes = new HashMap<>();
    for (JsonNode link : job.get("links")) {
      if (link.get("from").asText().equals(from) && link.get("to").asText().equals(to)) {
        link.get("messages")
            .forEach(
                each ->
                    bytes.merge(
                        each.get("what").asText(), each.get("bytes_per_step").asLong(), Long::sum));
      }
    }
    return bytes;
  }

  private static long memory(JsonNode job, String role, String what) {
    return find(find(job.get("roles"), "name", role).get("memory"), "what", what)
        .get("bytes")
        .asLong();
  }

  private Path withRows(long rows) throws IOException {
    return jobs.edited(
        text ->
            text.replace("[90, 8]", "[" + rows + ", 8]")
                .replace("[90L, 8L]", "[" + rows + "L, 8L]"));
  }

  // The model has three id slots, one sequence of ids, rows of 8, and 609 dense weights.

  @Test
  void countsAnAsyncStep() throws IOException {
    JsonNode job = explain(jobs.transpile(CTR, "", ""), 4);
    long ids = 4 * (3 + 2) / 2;
    assertThat(traffic(job, "trainer", "server-1"))
        .isEqualTo(
            Map.of(
                "ids",
                ids * 12,
                "row changes",
                ids * (8 + 4 * (3 + 25)),
                "weight changes",
                305L * 4));
    assertThat(traffic(job, "server-1", "trainer"))
        .isEqualTo(Map.of("rows", ids * 4 * 25, "weights", 305L * 4));
    assertThat(memory(job, "trainer", "parameters")).isEqualTo(609 * 4);
    assertThat(memory(job, "server-0", "sparse tables"))
        .isEqualTo((90 + 40) / 2 * (64 + 4 * (5 + 25)));
    assertThat(job.get("warnings")).isEmpty();
  }

  @Test
  void countsTheRowsThatATrainerKeeps() throws IOException {
    JsonNode job = explain(jobs.transpile(CTR, "", "--trainers 1"), 4);
    assertThat(memory(job, "trainer", "hot rows")).isEqualTo((90 + 40) * (4 * 8 * 7 + 64));
  }

  @Test
  void aSyncTrainerDealsOutItsGradientsAndReadsTheSums() throws IOException {
    JsonNode job =
        explain(
            jobs.transpile(
                CTR,
                "tables: {id_emb: {rule: adam}, tag_emb: {rule: adam}}",
                "--mode sync --trainers 4 --servers 1"),
            4);
    long own = requireNonNull(traffic(job, "trainer", "server-0").get("own gradients"));
    assertThat(own).isBetween(609L * 4, 609L * 8);
    assertThat(traffic(job, "server-0", "trainer"))
        .containsEntry("other trainers' gradients", 6 * own / 4)
        .doesNotContainKey("weights");
  }

  @Test
  void geoSpreadsAnExchangeOverItsSteps() throws IOException {
    JsonNode job =
        explain(jobs.transpile(CTR, "k_steps: 10", "--mode geo --servers 1 --trainers 3"), 1);
    long own = (609L + 65_536 + 1) * 4 / 10;
    assertThat(traffic(job, "trainer", "server-0")).isEqualTo(Map.of("own changes", own));
    assertThat(traffic(job, "server-0", "trainer").get("other trainers' changes"))
        .isBetween(2 * own, 2 * own + 2);
    job = explain(jobs.transpile(CTR, "k_steps: 4", CLASSIC + " --mode geo --servers 1"), 1);
    assertThat(traffic(job, "server-0", "trainer")).containsEntry("weights", 609L + 130 * 8);
  }

  @Test
  void countsAClassicStep() throws IOException {
    JsonNode job = explain(jobs.transpile(CTR, "", CLASSIC + " --servers 1"), 4);
    assertThat(traffic(job, "trainer", "server-0"))
        .isEqualTo(Map.of("ids", 20L * 8, "row gradients", 20L * 40, "gradients", 609L * 4));
    assertThat(traffic(job, "server-0", "trainer"))
        .isEqualTo(Map.of("rows", 20L * 32, "weights", 609L * 4));
    assertThat(memory(job, "server-0", "parameters")).isEqualTo((609 + 130 * 8) * 4);
    assertThat(find(job.get("parameters"), "name", "hidden.w").get("reason").asText())
        .contains("there is one server");
  }

  @Test
  void aSlicedTableSharesItsTraffic() throws IOException {
    JsonNode job =
        explain(
            jobs.transpile(withRows(100_000), "tables: {tag_emb: {placement: trainer}}", CLASSIC),
            100);
    assertThat(traffic(job, "server-0", "trainer")).containsEntry("rows", 150L * 32);
    assertThat(traffic(job, "server-1", "trainer")).containsEntry("rows", 150L * 32);
    assertThat(find(job.get("parameters"), "name", "id_emb").get("reason").asText())
        .contains("cut by rows");
  }

  @Test
  void saysWhyOpsAreInTheirStagesAndValuesCross() throws IOException {
    Path folder = jobs.transpile(CTR, "", HETER);
    JsonNode job = explain(folder, 10);
    assertThat(traffic(job, "stage-0", "stage-1"))
        .isEqualTo(Map.of("forward values", 10L * (16 + 8 + 4 * 32)));
    assertThat(traffic(job, "stage-1", "stage-0"))
        .isEqualTo(Map.of("backward values", 10L * 4 * 32));
    assertThat(memory(job, "stage-1", "parameters")).isEqualTo(609 * 4);
    assertThat(find(job.get("roles"), "name", "stage-1").get("ops"))
        .isNotEmpty()
        .allMatch(group -> group.get("why").isTextual());
    assertThat(scull("explain", folder).out())
        .contains(
            "3 lookups in 1 pull",
            "lookups stay on the CPU",
            "dense: the data gives it in stage-0, and concat needs it in stage-1");
  }

  @Test
  void givesThePlannersReasons() throws IOException {
    Path job =
        jobs.transpile(
            CTR, "tables: {id_emb: {placement: trainer}, tag_emb: {placement: server}}", "");
    assertThat(explain(job, 4).get("parameters").findValuesAsText("reason"))
        .contains("job.yaml places it on the trainers", "job.yaml places it on the servers");
  }

  @Test
  void saysWhyATableIsDense() throws IOException {
    Path job =
        jobs.transpile(
            jobs.edited(
                text ->
                    text.replace("is_sparse: true", "is_sparse: false")
                        .replace("remote_prefetch: true", "remote_prefetch: false")),
            "",
            "");
    assertThat(scull("explain", job).out())
        .contains("3 lookups, no pull", "none of its lookups is marked is_sparse");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      b = lookup_table(Ids: i2, W: emb) {is_sparse: true, padding_idx: 3L}   | has padding_idx 3, not -1
      b = lookup_table_v2(Ids: i2, W: emb) {is_sparse: true}                 | is a lookup_table_v2, not a lookup_table
      b = lookup_table(Ids: i2, W: emb) {is_sparse: true, op_device: "cpu"}  | has the device "cpu", not ""
      i2 = arg_max(X: a); b = lookup_table(Ids: i2, W: emb) {is_sparse: true} | has ids that depend on the pull of i from emb
      """)
  void saysWhyLookupsStayApart(String second, String reason) throws IOException {
    Sketch sketch =
        Sketch.of(
            Sketch.training(
                "is_sparse: true",
                second.replace(';', '\n') + "\nz = elementwise_add(X: y, Y: b)\nloss = mean(X: z)",
                Sketch.SGD));
    Path model = jobs.folder().resolve("model");
    ProgramFiles.write(sketch.main(), model.resolve("main.pb"));
    ProgramFiles.write(sketch.startup(), model.resolve("startup.pb"));
    assertThat(scull("explain", jobs.transpile(model, "", "")).out())
        .contains("2 lookups in 2 pulls", reason);
  }

  @Test
  void warnsOfAMessageBeyondTheLimitInTheFolder() throws IOException {
    Path job = jobs.transpile(CTR, "", "");
    ReportedJobs.replace(
        job.resolve("tables.pbtxt"), "max_body_size=2147483647", "max_body_size=2000");
    assertThat(scull("explain", job, "--batch-size", 1).err()).isEmpty();
    Outcome outcome = scull("explain", job);
    outcome.assertDone();
    assertThat(outcome.err())
        .contains("warning[message-too-large]", "trainer to server-0", "row changes");
  }

  @Test
  void eachRuntimeHasItsLimit() throws IOException {
    Path heter = jobs.transpile(CTR, "", HETER);
    assertThat(scull("explain", heter, "--batch-size", 14_000_000).err()).isEmpty();
    assertThat(scull("explain", heter, "--batch-size", 14_500_000).err())
        .contains("stage-0 to stage-1", "2.0 GiB");
    Path classic = jobs.transpile(CTR, "", CLASSIC + " --servers 1");
    assertThat(scull("explain", classic, "--batch-size", 17_000_000).err()).isEmpty();
    assertThat(scull("explain", classic, "--batch-size", 18_000_000).err())
        .contains("message-too-large", "2.0 GiB");
  }

  @Test
  void warnsOfUnbalancedServers() throws IOException {
    Path model = withRows(1_000_000);
    assertThat(scull("explain", jobs.transpile(model, "", "--servers 4")).err()).isEmpty();
    Path job = jobs.transpile(model, "tables: {id_emb: {shards: 3}}", "");
    assertThat(scull("explain", job).err())
        .contains("warning[unbalanced-servers]: the memory of server-0");
    assertThat(
            scull("explain", jobs.transpile(model, "classic: {min_block_size: 100000000}", CLASSIC))
                .err())
        .contains("unbalanced-servers");
  }

  @Test
  void equalServersShareALane() throws IOException {
    assertThat(
            explain(jobs.transpile(CTR, "", "--servers 100"), 4)
                .get("roles")
                .findValuesAsText("name"))
        .containsExactly("trainer", "servers 0 to 99");
  }

  @Test
  void refusesWhatIsNoJob() throws IOException {
    scull("explain", CTR).assertFailed(2, "error[not-a-job]");
    Path job = jobs.transpile(CTR, "", "");
    scull("explain", job, "--batch-size", 0).assertFailed(2, "at least 1");
    scull("explain", job, "--html", job).assertFailed(2, "it is a folder");
    ReportedJobs.replace(
        job.resolve("job.json"), "\"folder\": \"trainer\"", "\"folder\": \"../trainer\"");
    scull("explain", job).assertFailed(2, "\"roles[0].folder\" should be a path inside");
    ReportedJobs.replace(job.resolve("job.json"), "\"width\": 8", "\"width\": \"wide\"");
    scull("explain", job).assertFailed(2, "sparse_tables[0].width");
    ReportedJobs.replace(job.resolve("job.json"), "\"format_version\": 2", "\"format_version\": 9");
    scull("explain", job).assertFailed(2, "format version 9");
  }
}
