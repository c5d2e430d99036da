package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Lists;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.testing.Fixtures;
import scull.serialization.program.ProgramFiles;

final class CheckCommandTest {
  private static final Path MODEL = Fixtures.project("testdata/ctr");

  @TempDir private Path folder;

  @Test
  void callsASoundJobEqual() {
    Path job = job();
    Outcome text = Outcome.scull("check", job);
    text.assertDone();
    assertThat(text.out()).startsWith("across roles: no faults\nagainst the input: equal");
    assertThat(Outcome.scull("check", job, "--json").out())
        .contains("\"ok\": true", "\"answer\": \"equal\"");
  }

  @Test
  void judgesTheFilesAsTheyAreNow() {
    Path job = job();
    Path main = job.resolve("trainer/main.pb");
    Program program = ProgramFiles.read(main);
    List<Op> ops =
        Lists.transform(
            program.root().ops(),
            op -> op.type().equals("sequence_pool") ? op.with("pooltype", Value.of("MAX")) : op);
    ProgramFiles.write(program.withRoot(program.root().withOps(ops)), main);

    Outcome outcome = Outcome.scull("check", job, "--json");

    assertThat(outcome.status()).isEqualTo(1);
    assertThat(outcome.out()).contains("\"ok\": false", "\"answer\": \"different\"");
    assertThat(outcome.err())
        .contains(
            "error[check-different]", "MAX", "at trainer/main.pb, op ", "and input/main.pb, op ");
  }

  @Test
  void findsDamageInAProgramThatOnlyEvaluates() {
    Path job = job();
    Path eval = job.resolve("trainer/eval.pb");
    ProgramFiles.write(
        ProgramFiles.read(eval)
            .withRootOps(List.of(Op.of("while").with("sub_block", new Value.BlockRef(0)))),
        eval);

    Outcome.scull("check", job).assertFailed(1, "error[bad-block]", "trainer/eval.pb");
  }

  @Test
  void namesAFileThatIsMissingOrMalformed() throws IOException {
    Path job = job();
    Files.writeString(job.resolve("tables.pbtxt"), "server_param {");
    Outcome.scull("check", job).assertFailed(1, "tables.pbtxt is not a description of tables");
    Files.delete(job.resolve("trainer/startup.pb"));
    Outcome.scull("check", job).assertFailed(1, "lacks its file trainer/startup.pb");
    Files.writeString(
        job.resolve("job.json"), "{\"format\": \"scull-job\", \"format_version\": 1}");
    Outcome.scull("check", job).assertFailed(1, "\"verdicts\" is missing");
    Files.writeString(job.resolve("job.json"), "{}");
    Outcome.scull("check", job).assertFailed(2, "not a job");
  }

  @Test
  void takesALoneProgram() {
    Path main = MODEL.resolve("main.pb");
    assertThat(Outcome.scull("check", main).out()).contains("no faults", "not compared");
    assertThat(Outcome.scull("check", main, "--against", MODEL).out()).contains("input: equal");
    Outcome.scull("check", folder).assertFailed(2, "neither job.json nor main.pb");
  }

  @Test
  void oneRoleOfAJobCannotBeComparedAlone() {
    Path job = job();
    Outcome.scull("check", job.resolve("trainer/main.pb")).assertDone();
    Outcome outcome = Outcome.scull("check", job.resolve("trainer/main.pb"), "--against", MODEL);
    assertThat(outcome.status()).isEqualTo(1);
    assertThat(outcome.err()).contains("check-unknown", "check the job's folder");
    Outcome.scull("check", job, "--against", MODEL).assertFailed(2, "holds its own input");
  }

  private Path job() {
    Path job = folder.resolve("job");
    Outcome.scull("transpile", MODEL, "-o", job).assertDone();
    return job;
  }

  @Test
  void findsTheStartupProgramOfALoneOne() throws IOException {
    String damaged = "var w: float32[-2] persistable";
    for (String name : List.of("main.pb", "domain_main.pb")) {
      Files.copy(MODEL.resolve("main.pb"), folder.resolve(name));
    }
    Files.writeString(folder.resolve("startup.scull"), damaged);
    Files.writeString(folder.resolve("domain_startup.pb"), damaged);
    Outcome.scull("check", folder).assertFailed(1, "bad-shape", "startup.scull");
    Outcome.scull("check", folder.resolve("domain_main.pb"))
        .assertFailed(1, "bad-shape", "domain_startup.pb");
  }
}
