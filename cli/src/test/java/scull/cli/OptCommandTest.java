package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.cli.Outcome.scull;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import scull.ir.Op;
import scull.ir.op.RemoteOps;
import scull.ir.testing.Fixtures;
import scull.ir.text.TextForm;
import scull.job.tables.TrainerPasses;

final class OptCommandTest {
  private static final Path CTR = Fixtures.project("testdata/ctr");

  @Test
  void printsTheProgramAndWhatWasAskedOfEachPass() {
    Outcome outcome =
        scull(
            "opt",
            CTR,
            "--passes=push-gradients,fuse-lookups",
            "--print-after=push-gradients",
            "--timing");
    outcome.assertDone();
    assertThat(TextForm.parse(outcome.out(), "out").allOps().map(Op::type))
        .contains(RemoteOps.PULL, RemoteOps.PUSH);
    assertThat(outcome.err())
        .contains("# trainer after push-gradients", RemoteOps.PUSH)
        .doesNotContain("after fuse-lookups", RemoteOps.PULL)
        .containsPattern("\\d ms +fuse-lookups")
        .containsPattern("\\d ms +push-gradients");
  }

  @Test
  void writesBothPrograms(@TempDir Path folder) {
    Outcome outcome =
        scull(
            "opt",
            CTR,
            "--passes=fake-init-tables",
            "-o",
            folder.resolve("a.scull"),
            "--startup-output",
            folder.resolve("b.scull"));
    outcome.assertDone();
    assertThat(outcome.out()).isEmpty();
    assertThat(folder.resolve("a.scull")).content().contains("lookup_table");
    assertThat(folder.resolve("b.scull")).content().contains("fake_init");
  }

  @Test
  void namesTheNearestPass() {
    scull("opt", CTR, "--passes=fuse-lookup")
        .assertFailed(2, "unknown-pass", "did you mean \"fuse-lookups\"?");
    scull("opt", CTR, "--passes=prune-vars", "--print-after=prune").assertFailed(2, "unknown-pass");
  }

  @Test
  void pushingAfterFusingIsRefused() {
    scull("opt", CTR, "--passes=fuse-lookups,push-gradients").assertFailed(1, "pass-order");
  }

  static Set<String> passes() {
    return TrainerPasses.names();
  }

  @ParameterizedTest
  @MethodSource("passes")
  void eachPassRunsAlone(String pass) {
    scull("opt", CTR, "--passes", pass).assertDone();
  }

  @Test
  void theManualNamesEveryPass() throws IOException {
    assertThat(Files.readString(Fixtures.project("docs/passes.md")))
        .contains(passes().stream().map(pass -> "`" + pass + "`").toList());
  }
}
