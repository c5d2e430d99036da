package scull.job.check;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Lists;
import com.google.protobuf.ByteString;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.testing.Fixtures;
import scull.ir.testing.Sketch;
import scull.job.Job;
import scull.job.Sources;
import scull.plan.model.Source;
import scull.serialization.program.ProgramFiles;

/** Tampers with the state columns, the starts and the catch-up of rows that trainers update. */
final class StatefulRowsTest {
  private static final String DECAY =
      """
      var d: float32[100, 8]
      d = scale(X: emb) {scale: 0.01, op_role: 2}
      emb@GRAD = sum(X: [emb@GRAD, d]) {op_role: 2}
      """;

  /** The project's model, with an Adam that moves every row of id_emb. */
  private static Job catchingUp() {
    Source ctr = Sources.read(Fixtures.project("testdata/ctr"));
    Program main =
        ctr.main()
            .mapOps(
                op ->
                    List.of(
                        op.input("Param").contains("id_emb")
                            ? op.with("lazy_mode", Value.of(false))
                            : op));
    return Kind.SYNC.transpile(Source.of(main, ctr.startup()));
  }

  /** A change to an op that Scull wrote, which alters what it computes. */
  private static Optional<Op> tampered(Op op) {
    if (!op.outputNames().stream().allMatch(name -> name.startsWith("scull."))) {
      return Optional.empty();
    }
    return Optional.ofNullable(
        switch (op.type()) {
          case "scale" -> op.with("bias", Value.of((float) op.number("bias", 0) + 1));
          case "hash" -> op.with("mod_by", Value.of(1L << 22));
          case "split" ->
              op.output("Out").size() > 2 ? op.withOutput("Out", rotated(op.output("Out"))) : null;
          case "slice" -> op.integers("axes").equals(List.of(1L)) ? oneColumnOn(op) : null;
          case "concat" ->
              op.integer("axis", 0) == 1 ? op.withInput("X", Lists.reverse(op.input("X"))) : null;
          case "where" -> op.withInput("X", op.input("Y")).withInput("Y", op.input("X"));
          case "adam", "merged_adam" -> op.with("beta2", Value.of(0.99f));
          default -> null;
        });
  }

  private static Op oneColumnOn(Op slice) {
    return slice
        .with("starts", Value.ints(List.of(slice.integers("starts").get(0).intValue() + 1)))
        .with("ends", Value.ints(List.of(slice.integers("ends").get(0).intValue() + 1)));
  }

  private static List<String> rotated(List<String> names) {
    List<String> copy = new ArrayList<>(names);
    Collections.rotate(copy, 1);
    return copy;
  }

  private static void assertEveryChangeIsRefused(Job job, String file, Program program, int least) {
    List<Op> ops = program.root().ops();
    List<String> escaped = new ArrayList<>();
    int tried = 0;
    for (int index = 0; index < ops.size(); index++) {
      Optional<Op> other = tampered(ops.get(index));
      if (other.isPresent()) {
        List<Op> changed = new ArrayList<>(ops);
        changed.set(index, other.get());
        tried++;
        if (passes(job, file, ProgramFiles.toByteString(program.withRootOps(changed)))) {
          escaped.add(index + ": " + other.get().type() + " to " + other.get().outputNames());
        }
      }
    }
    assertThat(escaped).isEmpty();
    assertThat(tried).isGreaterThanOrEqualTo(least);
  }

  private static boolean passes(Job job, String file, ByteString content) {
    Map<String, ByteString> files = new HashMap<>(job.files());
    files.put(file, content);
    return Kind.check(files).passes();
  }

  @Test
  void refusesAnyChangeToAdamsRowsOrProbes() {
    Job job = catchingUp();
    assertEveryChangeIsRefused(job, "trainer/main.pb", job.roles().get(0).main(), 50);
    assertEveryChangeIsRefused(job, "trainer/startup.pb", job.roles().get(0).startup(), 5);
  }

  @Test
  void refusesAnyChangeToALinearCatchUp() {
    Sketch sketch = Sketch.of(Sketch.training(DECAY + Sketch.SGD));
    Job job = Kind.SYNC.transpile(Source.of(sketch.main(), sketch.startup()));
    assertEveryChangeIsRefused(job, "trainer/main.pb", job.roles().get(0).main(), 15);
  }

  @ParameterizedTest
  @CsvSource({
    "count_filter: 3, '\"least_shows\": 3', '\"least_shows\": 2'",
    "probability: 0.25, '\"chance\": 0.25', '\"chance\": 0.3'"
  })
  void refusesAnyChangeToAdmission(String entry, String stated, String other) {
    Job job =
        Kind.SYNC.transpile(
            Sources.read(Fixtures.project("testdata/ctr")),
            "tables: {id_emb: {entry: {" + entry + "}}}");
    assertEveryChangeIsRefused(job, "trainer/main.pb", job.roles().get(0).main(), 20);
    String text = requireNonNull(job.files().get("job.json")).toStringUtf8();
    assertThat(text).contains(stated);
    assertThat(passes(job, "job.json", ByteString.copyFromUtf8(text.replace(stated, other))))
        .isFalse();
  }

  @Test
  void refusesAStepThatDoesNotWaitForItsNewRows() {
    Job job = Kind.HALF_ASYNC.transpile(Sources.read(Fixtures.project("testdata/ctr")));
    Program main = job.roles().get(0).main();
    Program hasty = main.mapOps(op -> op.type().equals("while") ? List.of() : List.of(op));
    assertThat(passes(job, "trainer/main.pb", ProgramFiles.toByteString(hasty))).isFalse();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      job.json     | "center": 0.0         | "center": 0.01
      job.json     | "initial": 0.0        | "initial": 0.1
      job.json     | "slot": "Moment1"     | "slot": "Moment2"
      job.json     | "catch_up": "adam"    | "catch_up": "linear"
      job.json     | "pusher": "scull.pusher" | "pusher": null
      tables.pbtxt | initial_range: 0.0    | initial_range: 0.1
      tables.pbtxt | learning_rate: 1.0    | learning_rate: 0.5
      """)
  void refusesAnotherDescriptionOfTheRows(String file, String old, String changed) {
    Job job = catchingUp();
    String text = requireNonNull(job.files().get(file)).toStringUtf8();
    assertThat(text).contains(old);
    assertThat(passes(job, file, ByteString.copyFromUtf8(text.replace(old, changed)))).isFalse();
  }
}
