package scull.job.check;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.ImmutableSet;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import scull.ir.diagnostic.ScullException;
import scull.ir.testing.Fixtures;
import scull.ir.testing.RandomSketch;
import scull.ir.testing.Sketch;
import scull.job.Job;
import scull.job.Sources;
import scull.plan.model.Source;

/** No job that Scull writes raises an alarm. {@code -Dscull.exhaustive=true} spares none. */
final class SoundJobsTest {
  private static final boolean EXHAUSTIVE = Boolean.getBoolean("scull.exhaustive");
  private static final ImmutableSet<String> USUAL_MODELS =
      ImmutableSet.of("din", "dnn_lod", "mmoe", "word2vec");

  @TestFactory
  Stream<DynamicTest> corpus() throws IOException {
    return Stream.concat(
            folders("corpus/cases").stream(),
            folders("corpus/models").stream()
                .filter(
                    model ->
                        EXHAUSTIVE || USUAL_MODELS.contains(String.valueOf(model.getFileName()))))
        .map(
            folder ->
                DynamicTest.dynamicTest(
                    String.valueOf(folder.getFileName()),
                    () -> checkEveryKind(Sources.read(folder))));
  }

  @TestFactory
  Stream<DynamicTest> heterCases() throws IOException {
    return folders("paddle/heter/cases").stream()
        .map(
            folder ->
                DynamicTest.dynamicTest(
                    String.valueOf(folder.getFileName()),
                    () ->
                        Kind.assertEqual(
                            Kind.HETER.transpile(
                                Sources.read(
                                    folder.resolve("input.main.pb"),
                                    folder.resolve("input.startup.pb"),
                                    Optional.empty())),
                            "heter")));
  }

  @Test
  void randomPrograms() {
    for (int seed = 0; seed < (EXHAUSTIVE ? 1000 : 40); seed++) {
      Sketch sketch = new RandomSketch(seed, 1 + seed % 3, seed % 2 == 0).training();
      for (Kind kind : List.of(Kind.ASYNC, Kind.HALF_ASYNC, Kind.SYNC, Kind.GEO)) {
        Kind.assertEqual(
            kind.transpile(Source.of(sketch.main(), sketch.startup())),
            kind + " with seed " + seed);
      }
    }
  }

  @Test
  void classicJobsWithACommunicator() {
    Source ctr = Sources.read(Fixtures.project("testdata/ctr"));
    for (Kind kind : List.of(Kind.CLASSIC_ASYNC, Kind.CLASSIC_HALF_ASYNC)) {
      Job job = kind.transpile(ctr, "communicator: {send_queue_size: 4}");
      assertThat(job.files()).containsKey("trainer-0/communicator.pb");
      Kind.assertEqual(job, kind.name());
    }
  }

  @Test
  void aLongChainOfOps() {
    String chain = "y = scale(X: y) {scale: 0.5}\ny = sum(X: [y, y, a])\n".repeat(10_000);
    Sketch sketch =
        Sketch.of(Sketch.training("is_sparse: true", chain + "loss = mean(X: y)", Sketch.SGD));
    Kind.assertEqual(Kind.ASYNC.transpile(Source.of(sketch.main(), sketch.startup())), "chain");
  }

  private static void checkEveryKind(Source source) {
    for (Kind kind : Kind.values()) {
      if (!EXHAUSTIVE && (kind.name().contains("HALF") || kind == Kind.HETER)) {
        continue;
      }
      try {
        Kind.assertEqual(kind.transpile(source), kind.name());
      } catch (ScullException refusal) {
        // Paddle 1.8.5 cannot run every model. No other refusal is expected, least of all the
        // check's.
        assertThat(kind.isClassic()).as(refusal.getMessage()).isTrue();
        assertThat(refusal.getMessage()).doesNotContain("[check-");
      }
    }
  }

  private static List<Path> folders(String path) throws IOException {
    try (Stream<Path> entries = Files.list(Fixtures.shared(path))) {
      return entries.filter(Files::isDirectory).sorted().toList();
    }
  }
}
