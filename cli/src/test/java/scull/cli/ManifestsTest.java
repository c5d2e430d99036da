package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.cli.Outcome.scull;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.testing.Fixtures;
import scull.job.manifest.JobManifest;
import scull.job.manifest.Manifests;

/** One reader serves every command. */
final class ManifestsTest {
  private static final Path RELEASED = Fixtures.project("testdata/released");

  @TempDir private Path folder;

  @ParameterizedTest
  @ValueSource(
      strings = {"tables", "heter", "classic", "sync", "geo", "classic-geo", "rules", "counts"})
  void aManifestComesBackAsItWasWritten(String kind) {
    JobManifest stored = Manifests.job(RELEASED.resolve(kind));
    assertThat(Manifests.job(folder, Manifests.encode(stored).toByteArray())).isEqualTo(stored);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "\"format_version\": 2 | \"format_version\": 3 | error[format-version] | 2",
        "\"servers\": 2 | \"servers\": \"2\" | \"servers\" should be a whole number | 1"
      })
  void everyCommandRefusesAlike(String old, String changed, String finding, int checkStatus)
      throws IOException {
    Path job = folder.resolve("job");
    Path model = Fixtures.project("testdata/ctr");
    scull("transpile", model, "-o", job).assertDone();
    ReportedJobs.replace(job.resolve("job.json"), old, changed);
    Path out = folder.resolve("out");
    scull("check", job).assertFailed(checkStatus, finding);
    scull("explain", job).assertFailed(2, finding);
    scull("mend", job, "-o", out).assertFailed(2, finding);
    scull("diff", job, job).assertFailed(2, finding);
    scull("diff", job, model).assertFailed(2, finding);
    scull("infer", model, "--job", job, "--fetch", "x", "-o", out).assertFailed(2, finding);
    scull("export", job, "--checkpoint", folder, "--fetch", "x", "-o", out)
        .assertFailed(2, finding);
    scull("predict", job, "--fetch", "x", "--data", "d", "-o", out).assertFailed(2, finding);
    // Whatever its version, a job may be replaced.
    scull("transpile", model, "-o", job).assertDone();
  }

  @ParameterizedTest
  @ValueSource(strings = {"full", "base"})
  void aReleasedCheckpointExportsWithNoWordOfMissingRows(String kind) {
    Outcome exported =
        scull(
            "export",
            RELEASED.resolve("rules"),
            "--checkpoint",
            RELEASED.resolve("checkpoints/" + kind),
            "--fetch",
            "fc_0.tmp_2",
            "-o",
            folder.resolve("model"));
    exported.assertDone();
    assertThat(exported.err()).isEmpty();
  }

  /** JDK 17 prints these numbers as 1.9999999999999998E23 and 2.14748365E9. */
  @Test
  void numbersHaveTheSameDigitsUnderEveryJdk() throws IOException {
    Path config =
        Files.writeString(
            folder.resolve("job.yaml"),
            "tables: {id_emb: {learning_rate: 2e23}}\nschedule: {type: piecewise, boundaries: [1], values: [0.1, 2e23]}");
    Path job = folder.resolve("job");
    scull("transpile", Fixtures.project("testdata/ctr"), "--config", config, "-o", job)
        .assertDone();
    assertThat(Files.readString(job.resolve("job.json")))
        .contains("\"rate\": 2.0E23", "its rate at 2.0E23");
    assertThat(Files.readString(job.resolve("tables.pbtxt")))
        .contains("learning_rate: 2.0E23", "2.1474836E9");
    for (String name : List.of("main.pbtxt", "main.scull")) {
      scull("convert", job.resolve("trainer/main.pb"), "-o", folder.resolve(name)).assertDone();
      assertThat(Files.readString(folder.resolve(name))).contains("2.0E23").doesNotContain("98E23");
    }
  }

  @Test
  void aJobRecordsTheVersionOfTheBuild() throws IOException {
    Matcher version =
        Pattern.compile("<version>(.*?)<").matcher(Files.readString(Fixtures.project("pom.xml")));
    assertThat(version.find()).isTrue();
    scull("transpile", Fixtures.project("testdata/ctr"), "-o", folder).assertDone();
    assertThat(Manifests.job(folder).common().writtenBy()).contains("scull " + version.group(1));
  }
}
