package scull.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Level;
import scull.ir.diagnostic.UsageException;
import scull.ir.testing.Fixtures;
import scull.job.json.Json;
import scull.plan.Verdict;
import scull.plan.spec.Mode;

final class ScullTest {
  private static final Path CTR = Fixtures.project("testdata/ctr");

  @TempDir Path folder;

  @Test
  void settersOverrideTheConfigInAnyOrder() {
    CheckedJob job =
        Scull.model(CTR)
            .trainers(3)
            .configText("trainers: 2\nservers: 5")
            .mode(Mode.SYNC)
            .transpile();
    job.write(folder.resolve("job"));
    assertThat(Json.read(folder.resolve("job/job.json")))
        .containsEntry("trainers", "3")
        .containsEntry("servers", "5")
        .containsEntry("mode", "sync");
    assertThat(job.verdicts()).extracting(Verdict::parameter).contains("id_emb", "output.w");
    assertThat(job.diagnostics()).extracting(Diagnostic::code).contains("per-trainer-state");
  }

  @Test
  void checkRefusesAJobThatWasChangedOnDisk() {
    CheckedJob job = Scull.model(CTR).transpile();
    job.write(folder);
    assertThat(Scull.check(folder)).noneMatch(found -> found.level() == Level.ERROR);
    Scull.write(Scull.read(CTR.resolve("main.pb")), folder.resolve("trainer/main.pb"));
    assertThatThrownBy(() -> Scull.check(folder)).hasMessageContaining("error[check-");
  }

  @Test
  void checkSaysWhatIsNoJob() {
    assertThatThrownBy(() -> Scull.check(CTR))
        .isInstanceOf(UsageException.class)
        .hasMessageContaining("it has no job.json");
  }
}
