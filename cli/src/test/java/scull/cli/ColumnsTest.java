package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.cli.Outcome.scull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.testing.Fixtures;

/** The settings {@code columns} and {@code csv}, from job.yaml to job.json. */
final class ColumnsTest {
  @TempDir Path scratch;

  @Test
  void theyReachTheLauncherWithWhatTheTablesDemand() throws IOException {
    transpile(
            """
            columns:
              label: {from: clicked, map: {no: 0, "007": 1}}
              user: {encode: vocabulary, min_count: 2}
              tags: {split: " ", encode: hash}
              context: {buckets: [1, 2.5]}
              dense: {from: [a, b, c, d], transform: [log1p, standardize], missing: 0}
            csv: {separator: "\\t", missing: ["?", NULL]}
            """)
        .assertDone();
    scull("check", scratch.resolve("job")).assertDone();
    JsonNode role =
        new ObjectMapper().readTree(scratch.resolve("job/job.json").toFile()).at("/roles/0");
    assertThat(role.at("/feeds/0/column/map")).hasToString("{\"no\":0,\"007\":1}");
    assertThat(role.at("/feeds/1/tables/shared")).hasToString("[\"id_emb\"]");
    assertThat(role.at("/feeds/2/column").isNull()).isTrue();
    assertThat(role.at("/feeds/3/column/encode").asText()).isEqualTo("buckets");
    assertThat(role.at("/feeds/4/column/split").asText()).isEqualTo(" ");
    assertThat(role.at("/feeds/4/tables/bound").asInt()).isEqualTo(40);
    assertThat(role.at("/csv/separator").asText()).isEqualTo("\t");
    assertThat(role.at("/csv/missing")).hasToString("[\"?\",\"NULL\"]");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          usr: {}                                    | did you mean "user"
          user: {encode: hsah}                       | did you mean "hash"
          user: {encode: hash, buckets: 4}           | contradicts
          user: {encode: map}                        | needs "map"
          user: {encode: hash, min_count: 2}         | goes only with encode: vocabulary
          user: {encode: hash, size: 1000000}        | rows of its table
          user: {pad: -1}                            | outside the
          user: {transform: log1p}                   | a transform gives fractions
          user: {from: [a, b]}                       | but 2 columns
          user: {buckets: [2, 1]}                    | in rising order
          dense: {encode: hash}                      | cannot hold ids
          dense: {missing: none}                     | write a number
          dense: {transform: [standardize, log1p]}   | as the last step
          """)
  void aFaultySettingIsRefusedWithItsLine(String entry, String words) throws IOException {
    transpile("columns:\n  " + entry).assertFailed(1, words, "job.yaml:2");
  }

  private Outcome transpile(String settings) throws IOException {
    Path config = Files.writeString(scratch.resolve("job.yaml"), settings);
    Path model = Fixtures.project("testdata/ctr");
    return scull("transpile", model, "-o", scratch.resolve("job"), "--config", config);
  }
}
