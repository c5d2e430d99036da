package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.cli.Outcome.scull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.common.collect.Streams;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.Program;
import scull.ir.testing.Fixtures;
import scull.serialization.program.ProgramFiles;

final class HeterCommandsTest {
  private static final String MODEL = Fixtures.project("testdata/ctr").toString();

  @TempDir Path folder;

  private Outcome transpile(String options) {
    return scull(
        Stream.concat(
                Stream.of("transpile", MODEL, "-o", folder.resolve("job").toString()),
                Arrays.stream(options.split(" ", -1)))
            .toArray(Object[]::new));
  }

  @Test
  void theJobSaysWhatEachStageDoesAndWhy() throws IOException {
    assertThat(transpile("--auto-place").out()).contains("in 2 stages (cpu, gpu)");
    JsonNode heter =
        new ObjectMapper().readTree(folder.resolve("job/job.json").toFile()).get("heter");
    assertThat(heter.at("/stages/0/sparse_tables")).hasSize(2);
    assertThat(heter.at("/stages/1/recv_contexts/0/into")).hasSize(4);
    assertThat(heter.at("/links/0/variables").findValuesAsText("made_by"))
        .contains("feed", "sequence_pool");
    // 4 rows of 8 floats come back.
    assertThat(heter.at("/links/1/estimated_bytes_per_sample").asDouble()).isEqualTo(128);
    for (JsonNode stage : heter.get("stages")) {
      Path own = folder.resolve("job").resolve(stage.get("folder").asText());
      Program main = ProgramFiles.read(own.resolve("main.pb"));
      assertThat(own.resolve("trainer.pbtxt")).content().contains("HeterSectionWorker");
      long explained =
          stage.findValues("ops_by_block").stream()
              .flatMap(Streams::stream)
              .mapToLong(JsonNode::size)
              .sum();
      assertThat(explained)
          .isEqualTo(main.blocks().stream().limit(3).mapToLong(block -> block.ops().size()).sum());
      assertThat(stage.get("binding_sites"))
          .hasSize(4)
          .allMatch(
              site ->
                  main.blocks()
                      .get(site.get("block").asInt())
                      .ops()
                      .get(site.get("op").asInt())
                      .attribute(site.get("attribute").asText())
                      .isPresent());
    }
  }

  @Test
  void withoutASecondDeviceTheJobIsAnOrdinaryOne() {
    assertThat(transpile("--heter").err()).contains("warning[one-device]");
    assertThat(folder.resolve("job/trainer/main.pb")).exists();
    assertThat(folder.resolve("job/stage-0")).doesNotExist();
  }

  @ParameterizedTest
  @ValueSource(strings = {"--mode sync", "--mode half-async", "--mode geo", "--runtime classic"})
  void refusesWhatAPipelineCannotDo(String option) {
    Outcome outcome = transpile("--auto-place " + option);
    assertThat(outcome.status()).isOne();
    assertThat(outcome.err()).contains("error[heter-unsupported]");
    assertThat(folder).isEmptyDirectory();
  }

  @Test
  void optRunsOnePassAfterAnother() {
    assertThat(scull("opt", MODEL, "--auto-place", "--passes", "place").out())
        .contains("pipeline_stage: 1")
        .doesNotContain("send_and_recv(");
    assertThat(scull("opt", MODEL, "--auto-place", "--passes", "place,transfer").out())
        .contains("# stage-1", "pipeline_receive", "send_and_recv(");
    assertThat(scull("opt", MODEL, "--passes", "cut").err()).contains("warning[not-transferred]");
    scull(
        "opt",
        MODEL,
        "--auto-place",
        "--passes",
        "place,transfer,cut",
        "-o",
        folder.resolve("out.scull").toString());
    assertThat(folder.resolve("out.stage-1.scull")).content().contains("heter_listen_and_serv(");
  }
}
