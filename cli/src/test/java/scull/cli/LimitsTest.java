package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static scull.cli.Outcome.scull;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import com.google.common.collect.Lists;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.api.Scull;
import scull.cli.fuzz.Bench;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.limit.Limit;
import scull.ir.testing.Fixtures;
import scull.ir.testing.Sketch;
import scull.ir.text.TextForm;
import scull.serialization.program.ProgramFiles;

/** Input that is too large or impossible, in every command that reads it. */
final class LimitsTest {
  private static final String PIR = "{\"program\":{\"regions\":[{\"blocks\":[{\"ops\":[";

  @TempDir Path folder;
  private Bench bench;
  private Path out;

  private record Refusal(List<Object> command, String words) {}

  private final List<Refusal> refusals = new ArrayList<>();

  private interface Content {
    void writeTo(Path file) throws IOException;
  }

  @BeforeEach
  void setUp() throws IOException {
    bench = new Bench(folder);
    out = folder.resolve("out/result.pb");
  }

  @Test
  void whatIsBeyondALimitIsRefusedUnderASmallHeap() throws Exception {
    Content huge = file -> Oversized.holes(file, Limit.PROGRAM_BYTES.most() + 1);
    refuse(everyCommand(jobWithProgram(huge)), "2,097,152,000 bytes");
    refuse(
        everyCommand(jobWithProgram(program(Oversized.nested(1_000, 1)))),
        "256 levels of nested blocks");
    refuse(
        everyCommand(jobWithProgram(program(Oversized.nested(64, 2)))),
        "counted for each op that runs it");
    refuseFile(Oversized::gzipBomb, "2,097,152,000 bytes");
    refuseFile(
        file -> Files.write(file, Oversized.blockOfEmpty(0x22, Limit.OPS.most() + 1)),
        "5,000,000 ops");
    refuseFile(
        file -> Files.write(file, Oversized.blockOfEmpty(0x1a, Limit.VARIABLES.most() + 1)),
        "10,000,000 variables");
    refuseFile(file -> Files.writeString(file, "\n\0".repeat(1_000_001)), "1,000,000 blocks");
    refuseFile(text(PIR + "[".repeat(100_000)), "100 levels");
    refuseFile(text(PIR + Oversized.listsOfLists()), "20,000,000 operands");
    refuseFile(program(Oversized.widelySeeing()), "whose variables it sees");
    refuse(List.of(List.of("inspect", "/dev/zero")), "2,097,152,000 bytes");

    refuse(
        jobCommands(jobWith("job.json", file -> Oversized.holes(file, 257 << 20))),
        "268,435,456 bytes");
    refuse(jobCommands(jobWith("job.json", text("{\"a\": " + "[".repeat(100_000)))), "100 levels");
    refuse(jobCommands(jobWith("job.json", setting("trainers", 2_000_000_000))), "10,000 trainers");
    refuse(jobCommands(jobWith("job.json", setting("servers", 10_001))), "10,000 servers");
    refuse(jobCommands(jobWith("job.json", setting("threads", 1_025))), "1,024 threads");
    refuse(jobCommands(jobWith("job.json", setting("shards", 100_001))), "100,000 shards");
    refuse(
        jobCommands(jobWith("job.json", setting("width", 1_000_001))), "values in a table's row");
    Path deep = jobWith("tables.pbtxt", text("a {".repeat(100_000)));
    refuse(List.of(List.of("diff", deep, deep)), "100 levels");

    refuseConfig(file -> Oversized.holes(file, 1L << 32), "3,145,728 bytes");
    refuseConfig(text(Oversized.laughs()), "once its aliases are written out");
    refuseConfig(
        text(
            "heter: {auto_place: true}\nloss: &a "
                + "x".repeat(1 << 20)
                + "\nkeep: ["
                + "*a, ".repeat(9)
                + "]"),
        "aliases");

    Path large = folder.resolve("large.pb");
    Oversized.holes(large, 100 << 20);
    List<List<Object>> commands = new ArrayList<>(Lists.transform(refusals, Refusal::command));
    commands.add(List.of("inspect", large));
    commands.add(List.of("check", bench.job("tables")));
    List<Outcome> outcomes = OwnJvm.run(commands, folder, "-Xmx64m");

    for (int i = 0; i < refusals.size(); i++) {
      outcomes.get(i).assertFailed(2, "error[over-limit]", refusals.get(i).words());
    }
    outcomes.get(refusals.size()).assertFailed(1, "error[out-of-memory]", "MiB", "-Xmx");
    Iterables.getLast(outcomes).assertDone();
    assertThat(out.getParent()).doesNotExist();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          bad-block | while() {sub_block: block 0}
          bad-block | while() {sub_block: block -7}
          bad-block | block 1 parent 2 {;};block 2 parent 1 {;}
          bad-shape | var w: float32[-2, 8] persistable
          bad-shape | var x: float32[-1, 4294967296, 4294967296] feed
          bad-shape | var y: float32[1];y = fill_constant() {shape: [-5L]}
          """)
  void impossibleBlocksAndShapesGetADiagnosticInEveryCommand(String code, String lines)
      throws IOException {
    Path job = jobWithProgram(program(TextForm.parse(lines.replace(';', '\n'), "damaged")));
    for (List<Object> command : everyCommand(job)) {
      Outcome outcome = scull(command.toArray());
      if (Set.of("inspect", "convert", "diff").contains(command.get(0))) {
        assertThat(outcome.err()).as("%s", command).contains("warning[" + code + "]");
        outcome.assertDone();
        Files.deleteIfExists(out);
      } else {
        outcome.assertFailed(1, "error[" + code + "]");
        assertThat(out).doesNotExist();
      }
    }
  }

  @Test
  void aTemporarysImpossibleShapeIsOnlyAWarning() throws IOException {
    Path model =
        new ReportedJobs(folder)
            .edited(
                text ->
                    text.replace(
                        "var concat_0.tmp_0: float32[-1", "var concat_0.tmp_0: float32[-2"));
    for (Outcome outcome : List.of(scull("transpile", model, "-o", out), scull("check", out))) {
      outcome.assertDone();
      assertThat(outcome.err()).contains("warning[bad-shape]");
    }
  }

  @Test
  void theDeepestAllowedNestingGoesThroughEveryRewrite() throws IOException {
    Path model = folder.resolve("model");
    for (int levels : new int[] {257, 256, 255}) {
      Sketch sketch = Sketch.of(Oversized.nestedText(levels));
      ProgramFiles.write(sketch.main(), model.resolve("main.pb"));
      ProgramFiles.write(sketch.startup(), model.resolve("startup.pb"));
      if (levels > Limit.BLOCK_LEVELS.most()) {
        scull("transpile", model, "-o", out).assertFailed(2, "over-limit");
        assertThatThrownBy(Scull.model(sketch.main(), sketch.startup())::transpile)
            .hasMessageContaining("over-limit");
        continue;
      }
      if (levels == Limit.BLOCK_LEVELS.most()) {
        // A stage's ops lie one level deeper, and no job may be written that cannot be read.
        scull("transpile", model, "-o", out, "--auto-place").assertFailed(2, "over-limit");
        continue;
      }
      for (String flag : List.of("--mode=sync", "--auto-place", "--runtime=classic")) {
        scull("transpile", model, "-o", out, flag).assertDone();
        scull("explain", out).assertDone();
        scull("diff", out, out).assertDone();
      }
    }
  }

  @Test
  void aProgramOfManyOpsWithCallStacksIsFarWithinTheLimits() {
    int bytesOfALongCallStack = 8 << 10;
    assertThat(200_000L * bytesOfALongCallStack).isLessThan(Limit.PROGRAM_BYTES.most());
    Op op =
        Op.of("relu")
            .withInput("X", "x")
            .with(Op.CALL_STACK, Value.texts(List.of("File \"net.py\", line 7, in f")));
    Path file = folder.resolve("large.pb.gz");
    ProgramFiles.write(
        Program.of(List.of(Block.of(0, -1, List.of(), Collections.nCopies(200_000, op)))), file);
    assertThat(ProgramFiles.read(file).root().ops()).hasSize(200_000).endsWith(op);
  }

  @Test
  void theManualStatesEveryLimit() throws IOException {
    List<String> stated =
        Files.readAllLines(Fixtures.project("docs/limits.md")).stream()
            .filter(line -> line.matches("\\| [^|]+ \\| [\\d,]+( MiB)? \\|.*"))
            .map(line -> line.split(" \\| ?")[1])
            .toList();
    assertThat(stated)
        .containsExactlyElementsOf(
            Stream.of(Limit.values())
                .map(Limit::most)
                .map(
                    most ->
                        most % (1 << 20) == 0
                            ? String.format(Locale.ROOT, "%,d MiB", most >> 20)
                            : String.format(Locale.ROOT, "%,d", most))
                .toList());
  }

  private List<List<Object>> everyCommand(Path job) {
    Path model = job.resolve("input");
    return ImmutableList.<List<Object>>builder()
        .addAll(jobCommands(job))
        .add(List.of("inspect", model))
        .add(List.of("convert", model.resolve("main.pb"), "-o", out))
        .add(List.of("diff", model, model))
        .add(List.of("check", model))
        .add(List.of("opt", model, "--passes", "prune-vars", "-o", out))
        .add(List.of("transpile", model, "-o", out))
        .add(List.of("transpile", model, "-o", out, "--runtime", "classic"))
        .add(List.of("infer", model, "--fetch", "y", "-o", out))
        .add(List.of("predict", model, "--fetch", "y", "--data", "data", "-o", out))
        .build();
  }

  private List<List<Object>> jobCommands(Path job) {
    String fetch = "--fetch=" + Bench.fetch();
    return List.of(
        List.of("check", job),
        List.of("explain", job),
        List.of("diff", job, job),
        List.of("export", job, "--checkpoint", bench.checkpoint(), fetch, "-o", out),
        List.of("run", job, "--synthetic"),
        List.of(
            "predict",
            job,
            "--checkpoint",
            bench.checkpoint(),
            fetch,
            "--data",
            "data",
            "-o",
            out));
  }

  private void refuse(List<List<Object>> commands, String words) {
    commands.forEach(command -> refusals.add(new Refusal(command, words)));
  }

  private void refuseFile(Content content, String words) throws IOException {
    Path file = Files.createTempFile(folder, "program", "");
    content.writeTo(file);
    refuse(List.of(List.of("inspect", file)), words);
  }

  private void refuseConfig(Content content, String words) throws IOException {
    Path file = Files.createTempFile(folder, "job", ".yaml");
    content.writeTo(file);
    refuse(List.of(List.of("transpile", ReportedJobs.CTR, "--config", file, "-o", out)), words);
  }

  private Path jobWith(String file, Content content) throws IOException {
    Path job = new Bench(Files.createTempDirectory(folder, "copy")).job("tables");
    content.writeTo(job.resolve(file));
    return job;
  }

  private Path jobWithProgram(Content content) throws IOException {
    Path job = jobWith("input/main.pb", content);
    content.writeTo(job.resolve("trainer/main.pb"));
    return job;
  }

  private static Content program(Program program) {
    return file -> Files.write(file, ProgramFiles.toBytes(program));
  }

  private static Content text(String text) {
    return file -> Files.writeString(file, text);
  }

  private static Content setting(String key, long value) {
    return file ->
        Files.writeString(
            file, Files.readString(file).replaceAll("(\"" + key + "\": )\\d+", "$1" + value));
  }
}
