package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.cli.Outcome.scull;

import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.testing.Fixtures;
import scull.serialization.program.ProgramFiles;

/** The files in testdata/released are as the first release wrote them, and are never made anew. */
final class ReleasedFilesTest {
  private static final Path RELEASED = Fixtures.project("testdata/released");

  @ParameterizedTest
  @CsvSource({
    "tables,6",
    "heter,6",
    "classic,6",
    "sync,3",
    "geo,3",
    "classic-geo,3",
    "rules,7",
    "counts,8"
  })
  void aJobStillPassesItsCheckAndIsExplained(String kind, int parameters) throws IOException {
    Outcome checked = scull("check", RELEASED.resolve(kind));
    checked.assertDone();
    assertThat(checked.err()).doesNotContain("warning[");
    assertThat(checked.err().contains("notice[mended-job]"))
        .isEqualTo(kind.endsWith("geo") || kind.equals("classic"));
    Outcome explained = scull("explain", RELEASED.resolve(kind), "--json");
    explained.assertDone();
    assertThat(ReportedJobs.json(explained).get("parameters")).hasSize(parameters);
  }

  @Test
  void theTextFormStillMeansTheSameProgram() {
    assertThat(ProgramFiles.read(RELEASED.resolve("main.scull")))
        .isEqualTo(ProgramFiles.read(RELEASED.resolve("tables/input/main.pb")));
  }
}
