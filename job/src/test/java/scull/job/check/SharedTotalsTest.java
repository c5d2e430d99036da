package scull.job.check;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.op.OverTrainers;
import scull.ir.testing.Sketch;
import scull.job.Job;
import scull.job.Transpiler;
import scull.plan.model.Source;
import scull.plan.yaml.JobYaml;

/** A job whose loss adds a sum and a masked mean, with each part of their combining damaged. */
final class SharedTotalsTest {
  private static final Sketch MODEL =
      Sketch.of(
          """
          var m: float32[]
          var s: float32[]
          var loss: float32[]
          var w@GRAD: float32[8, 1]
          y = mul(X: x, Y: w)
          Y: kept = masked_select(X: y, Mask: i)
          m = mean(X: kept)
          s = reduce_sum(X: y)
          loss = elementwise_add(X: m, Y: s) {op_role: 256}
          loss@GRAD = fill_constant() {op_role: 257}
          X@GRAD: m@GRAD, Y@GRAD: s@GRAD = elementwise_add_grad(X: m, Y: s, Out@GRAD: loss@GRAD)
          X@GRAD: one = reduce_sum_grad(X: y, Out@GRAD: s@GRAD)
          X@GRAD: other = mean_grad(X: kept, Out@GRAD: m@GRAD)
          Y@GRAD: w@GRAD = mul_grad(X: x, Y: w, Out@GRAD: [one, other])
          ParamOut: w = sgd(Param: w, Grad: w@GRAD, LearningRate: lr)
          """);

  private final Job job =
      Transpiler.transpile(
          List.of(Source.of(MODEL.main(), MODEL.startup())),
          JobYaml.parse("{mode: sync, trainers: 2}", "job.yaml").build(),
          new Diagnostics());
  private final Program trainer = job.roles().get(0).main();

  @Test
  void eachCombiningOpMustRunOnceAndInItsPlace() {
    List<Op> ops = trainer.root().ops();
    List<Integer> combining =
        IntStream.range(0, ops.size()).filter(op -> combines(ops.get(op))).boxed().toList();

    assertThat(faults(trainer)).isEmpty();
    assertThat(combining).hasSize(4);
    for (int index : combining) {
      Op op = ops.get(index);
      for (int copies : new int[] {0, 2}) {
        assertThat(faults(each -> Collections.nCopies(each.equals(op) ? copies : 1, each)))
            .contains("trainers");
      }
      List<Op> late = new ArrayList<>(ops);
      Collections.rotate(late.subList(index, index + 4), -1);
      assertThat(faults(trainer.withRootOps(late))).contains("trainers must");
    }
  }

  @Test
  void anExactJobMustCombineThem() {
    assertThat(faults(op -> combines(op) ? List.of() : List.of(op)))
        .contains("trainers must combine \"m\"", "trainers must combine \"s\"");
  }

  @Test
  void aMeanIsWeighedByItsOwnCount() {
    assertThat(faults(op -> List.of(has(op, "Elements") ? op.withInput("Elements", "y") : op)))
        .contains("with the weight of \"kept\"");
    assertThat(
            faults(
                op -> List.of(has(op, "Share") ? op.withInput("Share", "scull.batch_share") : op)))
        .contains("each take its share");
  }

  @Test
  void eachTrainerTakesAShareOfTheLossesGradient() {
    assertThat(
            faults(op -> op.inputNames().contains("scull.batch_share") ? List.of() : List.of(op)))
        .contains("\"loss@GRAD\" must be weighted");
  }

  @Test
  void onlyAnOpOnWhatTheMaskLeavesIsSkipped() {
    assertThat(
            faults(
                op ->
                    List.of(
                        op.type().equals("reduce_sum")
                            ? OverTrainers.unlessEmpty(op, "kept")
                            : op)))
        .contains("may have a result even then");
  }

  private static boolean combines(Op op) {
    return OverTrainers.of(op).isPresent();
  }

  private static boolean has(Op op, String slot) {
    return op.firstInput(slot).isPresent();
  }

  private String faults(Function<Op, List<Op>> damage) {
    return faults(trainer.mapOps(damage));
  }

  private String faults(Program main) {
    return String.join(
        "\n",
        Checker.job(job.files(), Map.of("trainer/main.pb", main)).diagnostics().stream()
            .map(Diagnostic::render)
            .toList());
  }
}
