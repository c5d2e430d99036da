package scull.job.check;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.ir.testing.Sketch.SGD;
import static scull.ir.testing.Sketch.training;

import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.Op;
import scull.ir.Value;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.testing.Sketch;
import scull.job.Job;
import scull.job.Transpiler;
import scull.passes.Role;
import scull.plan.model.Source;
import scull.plan.yaml.JobYaml;

final class GuardsTest {
  @ParameterizedTest
  @CsvSource({"100, mode: async", "100, mode: sync", "5000000000, mode: async"})
  void aPullOfComputedIdsNeedsAGuardWithItsTablesBound(long rows, String yaml) {
    Sketch sketch =
        Sketch.of(
            "var emb: float32["
                + rows
                + ", 8] persistable parameter\ni = scale(X: i0)\n"
                + training(SGD));
    Job job =
        Transpiler.transpile(
            List.of(Source.of(sketch.main(), sketch.startup())),
            JobYaml.parse(yaml, "job.yaml").build(),
            new Diagnostics());
    String fault = "nothing stops one outside the " + rows + " rows of \"emb\"";
    assertThat(faults(job, List::of)).isEmpty();
    assertThat(faults(job, op -> op.type().equals("shard_index") ? List.of() : List.of(op)))
        .contains(fault);
    assertThat(faults(job, op -> List.of(loosened(op, rows)))).contains(fault);
  }

  private static Op loosened(Op op, long rows) {
    if (op.integer("index_num", 0) == rows) {
      return op.with("index_num", Value.of((int) rows + 1));
    }
    return op.text("str_value").equals(Long.toString(rows))
        ? op.with("str_value", Value.of(Long.toString(rows + 1)))
        : op;
  }

  private static String faults(Job job, Function<Op, List<Op>> damage) {
    Role trainer = job.roles().get(0);
    return String.join(
        "\n",
        Checker.job(job.files(), Map.of(trainer.name() + "/main.pb", trainer.main().mapOps(damage)))
            .diagnostics()
            .stream()
            .map(Diagnostic::render)
            .toList());
  }
}
