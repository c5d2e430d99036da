package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.cli.Outcome.scull;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import scull.api.Scull;
import scull.ir.Op;
import scull.ir.testing.Fixtures;

/** The commands, on files of the newest Paddle. */
final class PirCommandsTest {
  private static final Path TRAINING = Fixtures.project("testdata/pir/training");
  private static final Path SAVED = Fixtures.project("testdata/pir").resolve("saved");

  @TempDir Path folder;

  @Test
  void inspectShowsTablesAndFeeds() {
    for (Path model : new Path[] {TRAINING, Path.of(SAVED + ".json")}) {
      Outcome outcome = scull("inspect", model);
      outcome.assertDone();
      assertThat(outcome.out()).contains("items  40 rows  width 4  2 lookups  remote", "Feeds: 3");
    }
  }

  @Test
  void convertedProgramsGiveTheSameJob() throws IOException {
    Path converted = folder.resolve("training");
    scull("convert", TRAINING.resolve("main.json"), "-o", converted.resolve("main.scull"))
        .assertDone();
    scull("convert", TRAINING.resolve("startup.json"), "-o", converted.resolve("startup.pb"))
        .assertDone();
    scull("transpile", converted, "--feeds", "history,item,label", "-o", folder.resolve("a"))
        .assertDone();
    scull("transpile", TRAINING, "-o", folder.resolve("b")).assertDone();
    assertThat(Files.readString(folder.resolve("a/job.json")))
        .isEqualTo(Files.readString(folder.resolve("b/job.json")));
  }

  @Test
  void inferTakesAPrefixOrAFolder() {
    Path test = folder.resolve("test.pb");
    scull("infer", SAVED, "-o", test).assertDone();
    assertThat(Scull.read(test).allOps().map(Op::type))
        .contains("feed", "distributed_lookup_table", "fetch");
    scull("infer", TRAINING, "--fetch", "loss", "-o", test).assertDone();
    assertThat(Scull.read(test).allOps().map(Op::type))
        .contains("distributed_lookup_table")
        .doesNotContain("adam");
  }

  @Test
  void bothProgramsRefusalsComeTogether() throws IOException {
    Path model =
        edited(
            text ->
                text.replace("\"1.softmax", "\"1.sparsemax")
                    .replace("1.uniform", "1.dirichlet")
                    .replace("1.adam_", "1.nadam_"));
    scull("transpile", model, "-o", folder.resolve("job"))
        .assertFailed(
            1, "pd_op.sparsemax, in Clicks", "pd_op.nadam_", "pd_op.dirichlet", "startup.json");
    assertThat(folder.resolve("job")).doesNotExist();
  }

  @Test
  void lazyAdamIsObeyedWithAWarning() throws IOException {
    Path model =
        edited(text -> text.replace("false},\"N\":\"lazy_mode", "true},\"N\":\"lazy_mode"));
    Outcome outcome = scull("transpile", model, "-o", folder.resolve("job"), "--trainers", 2);
    outcome.assertDone();
    assertThat(outcome.err())
        .contains("warning[pir-lazy-adam]", "items")
        .doesNotContain("approximate");
    assertThat(outcome.out()).containsPattern("exact +sparse table 0 +items");
  }

  @Test
  void aSchedulerThatTheJobDoesNotKnowIsNamed() throws IOException {
    Path model =
        edited(
            text ->
                text.replaceFirst(
                    "\\{\"#\":\"1.data\",\"A\":\\[\\{\"AT\":\\{\"#\":\"0.a_str\",\"D\":\"learning_rate_0\".*?\"O\":\\[(.*?)],\"OA\".*?\"stop_gradient\"}]}",
                    "{\"#\":\"p\",\"A\":[0,1,0,\"learning_rate_0\"],\"O\":$1,\"OA\":[1,1,1]}"));
    scull("transpile", model, "-o", folder.resolve("job"), "--mode", "sync", "--strict")
        .assertFailed(1, "LRScheduler");
    scull("transpile", TRAINING, "-o", folder.resolve("job"), "--mode", "sync", "--strict")
        .assertDone();
  }

  @Test
  void aProgramInTwoFormatsIsPointedOut() throws IOException {
    Path model = edited(text -> text);
    Path job = folder.resolve("job");
    scull("transpile", model.resolve("main.json"), "-o", job).assertFailed(2, "a model is two");
    scull("convert", model.resolve("main.json"), "-o", model.resolve("main.pb")).assertDone();
    assertThat(scull("transpile", model, "-o", job).err()).contains("warning[pir-unread]");
    Files.copy(model.resolve("main.pb"), model.resolve("main.pdmodel"));
    scull("transpile", model.resolve("main"), "-o", job).assertFailed(2, "two-programs");
  }

  private Path edited(UnaryOperator<String> edit) throws IOException {
    Path model = Files.createDirectory(folder.resolve("model"));
    for (String name : new String[] {"main.json", "startup.json"}) {
      Files.writeString(model.resolve(name), edit.apply(Files.readString(TRAINING.resolve(name))));
    }
    return model;
  }
}
