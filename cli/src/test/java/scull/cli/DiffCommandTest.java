package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.cli.Outcome.scull;
import static scull.cli.ReportedJobs.CTR;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

final class DiffCommandTest {
  private final ReportedJobs jobs;

  DiffCommandTest(@TempDir Path folder) {
    jobs = new ReportedJobs(folder);
  }

  @Test
  void formatsDoNotMatter() throws IOException {
    Path asText = jobs.edited(text -> text);
    scull("diff", CTR, asText).assertDone();
    Outcome outcome = scull("diff", CTR.resolve("main.pb"), asText, "--json");
    outcome.assertDone();
    assertThat(ReportedJobs.json(outcome).get("equal").asBoolean()).isTrue();
  }

  @Test
  void namesTheFileAndTheChange() throws IOException {
    Outcome outcome =
        scull("diff", CTR, jobs.edited(text -> text.replace("= relu(", "= tanh(")), "--json");
    assertThat(outcome.status()).isOne();
    JsonNode changes = ReportedJobs.json(outcome).get("changes");
    assertThat(changes).hasSize(1);
    assertThat(changes.at("/0/file").asText()).isEqualTo("main");
    assertThat(changes.at("/0/before").asText()).contains("make_models.py:");
    assertThat(changes.at("/0/fields/0/after").asText()).isEqualTo("tanh");
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "--heter --auto-place", "--runtime classic"})
  void comparesJobs(String flags) throws IOException {
    Path job = jobs.transpile(CTR, "", flags);
    scull("diff", job, jobs.transpile(CTR, "", flags)).assertDone();
    Outcome outcome = scull("diff", job, jobs.transpile(CTR, "servers: 3", flags));
    assertThat(outcome.status()).isOne();
    assertThat(outcome.out()).contains("== job.json", "~ setting servers: 2 -> 3");
  }

  @Test
  void seesEditedAndMissingFiles() throws IOException {
    String rules = "tables: {id_emb: {rule: adam}, tag_emb: {rule: adam}}";
    Path job = jobs.transpile(CTR, rules, "");
    Path other = jobs.transpile(CTR, rules, "");
    ReportedJobs.replace(
        other.resolve("tables.pbtxt"), "learning_rate: 0.01", "learning_rate: 0.5");
    Files.delete(other.resolve("seeds/0.pb"));
    assertThat(scull("diff", job, other).out())
        .contains(
            "[table 1].accessor.embed_sgd_param.adam.learning_rate: 0.01 -> 0.5",
            "- file seeds/0.pb");
    Files.writeString(other.resolve("tables.pbtxt"), "server_param {");
    scull("diff", job, other).assertFailed(2, "error[malformed-description]");
  }

  @Test
  void aJobStandsForItsTrainerAgainstAModel() throws IOException {
    assertThat(
            scull(
                    "diff",
                    CTR,
                    jobs.transpile(CTR, "threads: 2\ntables: {id_emb: {rule: adam}}", ""))
                .out())
        .contains("= distributed_lookup_table(user, item, context, id_emb)");
  }

  @Test
  void anUnreadableSideIsNoDifference() {
    scull("diff", CTR, jobs.folder().resolve("absent")).assertFailed(2, "does not exist");
    scull("diff", CTR, jobs.folder()).assertFailed(2, "has no main.pb");
  }
}
