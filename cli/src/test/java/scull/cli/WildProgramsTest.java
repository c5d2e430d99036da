package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.cli.Outcome.scull;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.testing.Fixtures;
import scull.plan.spec.Mode;

/** Programs that other people saved, with many versions of Paddle. */
final class WildProgramsTest {
  private static final String PASSES =
      "follow-global-step,push-gradients,accumulate-summaries,fake-init-tables,prune-dead-ops,fuse-lookups,count-steps,send-weight-changes,prune-vars";

  @TempDir Path scratch;

  @TestFactory
  Stream<DynamicTest> eachEndsInAResultOrADiagnostic() throws IOException {
    Path empty = Files.writeString(scratch.resolve("startup.scull"), "block 0 { }");
    try (Stream<Path> files = Files.list(Fixtures.shared("wild"))) {
      return files
          .filter(file -> !file.toString().matches(".*\\.(md|tsv)"))
          .sorted()
          .toList()
          .stream()
          .map(
              file ->
                  DynamicTest.dynamicTest(
                      file.getFileName().toString(),
                      () -> {
                        assertClear(
                            scull(
                                "opt", file, "--passes", PASSES, "-o", scratch.resolve("out.pb")));
                        assertClear(
                            scull(
                                "transpile",
                                "--main",
                                file,
                                "--startup",
                                empty,
                                "-o",
                                scratch.resolve("job")));
                      }));
    }
  }

  @ParameterizedTest
  @CsvSource({
    "custom_join_main.pb, custom_join_startup.pb",
    "feed_join_train.pb, feed_join_startup.pb",
    "fleetx_resnet_train_main.pb, fleetx_resnet_train_startup.pb"
  })
  void aPairEndsInAJobOrADiagnostic(String main, String startup) {
    for (Mode mode : Mode.values()) {
      Path job = scratch.resolve(mode.label());
      Outcome outcome =
          scull(
              "transpile",
              "--main",
              Fixtures.shared("wild/" + main),
              "--startup",
              Fixtures.shared("wild/" + startup),
              "--mode",
              mode.label(),
              "--trainers=2",
              "-o",
              job);
      assertClear(outcome);
      assertThat(Files.exists(job)).isEqualTo(outcome.status() == 0);
    }
  }

  private static void assertClear(Outcome outcome) {
    assertThat(outcome.err()).doesNotContain("error[internal]", "error[broken-pass]");
    if (outcome.status() != 0) {
      assertThat(outcome.err()).contains("error[", "help: ");
    }
  }
}
