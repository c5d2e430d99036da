package scull.serialization.trainer;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.ImmutableList;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import scull.ir.testing.Fixtures;
import scull.serialization.trainer.Worker.Loop;

/** The forms that job.yaml cannot select. The job module compares the others with Paddle's. */
class TrainerDescriptionTest {
  // The inputs of testdata/make_worker_references.py.
  private static final Tables TABLES =
      new Tables.Declared(
          ImmutableList.of(
              new Tables.Dense(2, names("w", "b"), names("w@GRAD", "b@GRAD")),
              new Tables.Dense(3, names("v"), names("v@GRAD")),
              new Tables.Dense(4, names("frozen"), names())),
          ImmutableList.of(
              new Tables.Sparse(1, 4, names("tag"), names("tag_rows"), names()),
              new Tables.Sparse(
                  0,
                  11,
                  names("user", "item"),
                  names("user_rows", "item_rows"),
                  names("user_rows@GRAD", "item_rows@GRAD"))));
  private static final Loop INFER = new Loop(true, names("auc"), names("hits"));

  private static ImmutableList<String> names(String... names) {
    return ImmutableList.copyOf(names);
  }

  private static void assertMatchesPaddle(String reference, Worker worker) {
    assertThat(Fixtures.project("testdata/workers/expected/" + reference + ".pbtxt"))
        .hasContent(new TrainerDescription(worker, 3).text());
  }

  @Test
  void hogwildDeclaresTables() {
    assertMatchesPaddle("hogwild-declared-infer", new Worker.Hogwild(INFER, Optional.of(TABLES)));
  }

  @Test
  void downpourLiteDeclaresTables() {
    Loop train = new Loop(false, names("auc"), names());
    assertMatchesPaddle("downpour-lite-declared", new Worker.DownpourLite(train, TABLES));
    assertMatchesPaddle("downpour-lite-declared-infer", new Worker.DownpourLite(INFER, TABLES));
  }
}
