package scull.job.check;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.ImmutableMap;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import scull.ir.testing.Fixtures;
import scull.verify.step.Report;

/** The async trainers that Paddle 2.6.2's own rewriter makes, against their inputs. */
final class PaddleOutputsTest {
  private static final ImmutableMap<String, String> FAULTS =
      ImmutableMap.<String, String>builder()
          .put("l2_decay", "a weight decay (scale) of \"fc_0.w_0\"")
          .put(
              "two_learning_rates",
              "\"fc_1.w_0\" by adam at 0.001, and \"fc_0.b_0\" by adam at 0.01")
          .put("padding_differs", "padding_idx 0, where the input has a lookup with padding_idx 7")
          .put(
              "v1_and_v2",
              "marked lookup_table, which takes one id in each row, but \"b\" has the shape [-1, 5]")
          .put("feed_named_show", "fill_constant overwrites the feed \"show\"")
          .put("clip_global_norm", "reads \"emb@GRAD\", which nothing has written")
          .put("lookup_and_matmul", "matmul_v2 reads \"emb\" locally")
          .put("lookup_in_while", "while reads \"emb\" locally")
          .put("v2_is_distributed", "a dense send gets \"emb@GRAD\", which holds selected rows")
          .put("lookup_in_cond", "a dense send gets \"emb@GRAD\", which holds selected rows")
          .put("entry_on_one_table", "carries the shows and clicks that its entry names")
          .put("two_optimizers", "by adam at 1.0E-4")
          .buildOrThrow();

  @Test
  void namesTheFaultOfEachWrongProgram() {
    FAULTS.forEach(
        (name, fault) -> {
          Report report = check(name);
          assertThat(report.passes()).as(name).isFalse();
          assertThat(report.diagnostics())
              .as(name)
              .anyMatch(
                  found -> found.message().contains(fault) && found.location().contains(", op "));
        });
  }

  @Test
  void findsEachRightProgramEqual() throws IOException {
    List<String> right =
        Files.readAllLines(Fixtures.shared("corpus/cases/VERDICTS.tsv")).stream()
            .filter(line -> line.contains("\tRight"))
            .map(line -> line.substring(0, line.indexOf('\t')))
            .toList();
    assertThat(right).hasSizeGreaterThan(15);
    right.forEach(name -> assertThat(check(name).answer()).as(name).isEqualTo(Report.Answer.EQUAL));
  }

  private static Report check(String name) {
    Path folder = Fixtures.shared("corpus/cases/" + name);
    return Checker.program(folder.resolve("paddle-2.6.2/async"), Optional.of(folder));
  }
}
