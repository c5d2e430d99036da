package scull.plan;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static scull.ir.testing.Sketch.SGD;

import java.util.List;
import java.util.stream.Stream;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.testing.Sketch;
import scull.plan.classic.ClassicPlan;
import scull.plan.classic.ClassicPlanner;
import scull.plan.model.Model;
import scull.plan.model.Source;
import scull.plan.yaml.JobYaml;

/** Plans sketches, and keeps what the user is told. */
abstract class Planning {
  static final String ONLY_ROWS =
      "only sparse lookups read it, so only the rows of each batch travel";
  static final String ADAM = SGD.replace("sgd", "adam");
  static final String MOMENTUM = SGD.replace("sgd", "momentum");
  static final String MEAN = "loss = mean(X: y)";
  static final String HASHED =
      "is_sparse: true, is_distributed: true, table_class: \"MemorySparseTable\"";
  static final String SCHEDULE = "schedule: {type: exponential, gamma: 0.5}";
  static final String TWO_IN_SYNC = "{mode: sync, trainers: 2}";
  static final String DECAY =
      "shrunk = scale(X: emb) {scale: 0.01, op_role: 2}\nemb@GRAD = sum(X: [emb@GRAD, shrunk]) {op_role: 2}\n";

  final Diagnostics diagnostics = new Diagnostics();

  static String withRows(int rows) {
    return "var emb: float32[" + rows + ", 8] persistable parameter\n";
  }

  Plan plan(String yaml, String... programs) {
    return plan(diagnostics, yaml, programs);
  }

  /** Servers can add up only gradients of a fixed size, so these are declared. */
  ClassicPlan planClassic(String yaml, String program) {
    Sketch sketch =
        Sketch.of(
            "var emb@GRAD: selected_rows float32[100, 8]\nvar w@GRAD: float32[8, 1]\n" + program);
    return ClassicPlanner.plan(
        List.of(Source.of(sketch.main(), sketch.startup())),
        JobYaml.parse(yaml, "job.yaml").build(),
        Model::main,
        diagnostics);
  }

  private static Plan plan(Diagnostics diagnostics, String yaml, String... programs) {
    return Planner.plan(
        Stream.of(programs)
            .map(Sketch::of)
            .map(sketch -> Source.of(sketch.main(), sketch.startup()))
            .toList(),
        JobYaml.parse(yaml, "job.yaml").build(),
        diagnostics);
  }

  static void assertRefused(String yaml, String program, String... words) {
    assertThatThrownBy(() -> plan(new Diagnostics(), yaml, program))
        .isInstanceOf(ScullException.class)
        .hasMessageContainingAll(words);
  }

  String told() {
    return diagnostics.all().stream().map(Diagnostic::render).collect(joining("\n"));
  }
}
