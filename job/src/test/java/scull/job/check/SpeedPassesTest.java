package scull.job.check;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.op.Batched;
import scull.ir.testing.Fixtures;
import scull.job.Job;
import scull.job.Sources;
import scull.job.runtime.QuickPrediction;
import scull.passes.prune.PruneDeadOps;
import scull.plan.model.Source;
import scull.plan.spec.Speedup;
import scull.verify.step.SameResults;

/** The checker proves what the passes that make a job faster write, and nothing like it. */
final class SpeedPassesTest {
  private static final Source PAIRS = Sources.read(Fixtures.project("testdata/pairs"));

  /** Each gives an op that computes something else, or nothing if it does not apply. */
  private static final ImmutableMap<String, Function<Op, Optional<Op>>> TAMPERING =
      ImmutableMap.<String, Function<Op, Optional<Op>>>builder()
          .put("two lanes swapped on the way in", on("stack", op -> swapInputs(op, "X")))
          .put("another axis stacked", on("stack", op -> op.with("axis", Value.of(1))))
          .put("two lanes swapped on the way out", on("unbind", op -> swapOutputs(op, "Out")))
          .put("another axis unstacked", on("unbind", op -> op.with("axis", Value.of(1))))
          .put("another lane picked", on("assign_value", SpeedPassesTest::withOtherFirstIndex))
          .put("another axis gathered", on("gather", op -> op.with("axis", Value.of(1))))
          .put("a sum over the lanes", on("reduce_sum", op -> op.with("dim", ints(0))))
          .put("an axis not moved", on("reduce_sum", op -> op.with("dim", ints(1))))
          .put("a softmax over the lanes", on("softmax", op -> op.with("axis", Value.of(-3))))
          .put("a concat of samples", on("concat", op -> op.with("axis", Value.of(1))))
          .put("a concat in another order", on("concat", op -> swapInputs(op, "X")))
          .put("no transposition", on("transpose2", op -> op.with("axis", ints(0, 1, 2))))
          .put("one long lane", on("reshape2", op -> op.with("shape", ints(1, -1, 1))))
          .put("a product with its transpose", on("matmul_v2_grad", op -> flip(op, "trans_y")))
          .put("a broadcast from axis 1", on("elementwise_mul", op -> op.with("axis", Value.of(1))))
          .put("two gradients swapped", on("elementwise_mul_grad", SpeedPassesTest::swapGradients))
          .put(
              "halves for zeros or ones",
              on("fill_constant_batch_size_like", op -> op.with("value", Value.of(0.5f))))
          .put("a relu more or less", on("fc", SpeedPassesTest::withOtherActivation))
          .put("padded weights", on("fc", op -> flip(op, "padding_weights")))
          .put("another beta", on("merged_adam", op -> op.with("beta1", Value.of(0.8f))))
          .put("powers that stand still", on("merged_adam", op -> flip(op, "use_global_beta_pow")))
          .put("another weight's gradient", on("merged_adam", op -> swapInputs(op, "Grad")))
          .buildOrThrow();

  @ParameterizedTest
  @EnumSource(names = {"ASYNC", "HALF_ASYNC", "SYNC", "GEO"})
  void provesEachMode(Kind kind) {
    Job job = kind.transpile(PAIRS);
    Kind.assertEqual(job, kind.name());
    assertThat(types(job)).contains("stack", "scatter_nd_add", "fc", "merged_adam", "share_data");
    assertThat(types(job)).doesNotContain("slice_grad");
  }

  @ParameterizedTest
  @CsvSource({
    "BATCH_OPS, stack",
    "FUSE_FC, fc",
    "MERGE_ADAM, merged_adam",
    "SHARE_RESHAPES, share_data"
  })
  void provesTheOthersWithOnePassOff(Speedup pass, String absent) {
    Job job = Kind.ASYNC.transpile(PAIRS, "passes: {" + pass.label() + ": false}");
    Kind.assertEqual(job, pass.label());
    assertThat(types(job)).doesNotContain(absent);
    String manifest = job.files().get("job.json").toStringUtf8().replaceAll("\\s", "");
    assertThat(Pattern.compile("\"([a-z-]+)\",\"on\":false").matcher(manifest).results())
        .extracting(match -> match.group(1))
        .containsExactly(pass.label());
  }

  @Test
  void aWorkerThatSkipsOpsFindsThemAsWritten() {
    Job job = Kind.ASYNC.transpile(PAIRS, "worker: {type: downpour-lite, skip_ops: [print]}");
    assertThat(types(job)).contains("relu", "slice_grad").doesNotContain("fc", "stack");
  }

  @Test
  void refusesEveryTamperedOp() {
    Job job = Kind.ASYNC.transpile(PAIRS);
    List<Op> ops = main(job).root().ops();
    Set<String> tried = new HashSet<>();
    List<String> escaped = new ArrayList<>();
    for (int index = 0; index < ops.size(); index++) {
      for (Map.Entry<String, Function<Op, Optional<Op>>> each : TAMPERING.entrySet()) {
        Optional<Op> changed = each.getValue().apply(ops.get(index));
        if (changed.isPresent()) {
          tried.add(each.getKey());
          List<Op> tampered = new ArrayList<>(ops);
          tampered.set(index, changed.get());
          if (passes(job, tampered)) {
            escaped.add(each.getKey() + ", at op " + index);
          }
        }
      }
    }
    assertThat(tried).isEqualTo(TAMPERING.keySet());
    assertThat(escaped).isEmpty();
  }

  @Test
  void refusesAWriteToSharedMemory() {
    Job job = Kind.ASYNC.transpile(PAIRS);
    List<Op> ops = new ArrayList<>(main(job).root().ops());
    int share = Lists.transform(ops, Op::type).indexOf("share_data");
    String source = ops.get(share).input("X").get(0);
    // The same value again would do no harm to a copy.
    ops.add(share + 2, Op.of("assign").withInput("X", source).withOutput("Out", source));
    assertThat(passes(job, ops)).isFalse();
  }

  @Test
  void refusesAMergedUpdateOfSparseRows() {
    Job job = Kind.GEO.transpile(PAIRS);
    List<Op> ops = new ArrayList<>(main(job).root().ops());
    int sparse = Lists.transform(ops, Op::type).indexOf("adam");
    Op adam = ops.get(sparse);
    ops.set(
        sparse,
        Batched.mark(
            new Op(
                "merged_adam",
                adam.inputs(),
                adam.outputs(),
                adam.attributes(),
                adam.isTarget(),
                adam.residue())));
    assertThat(passes(job, ops)).isFalse();
  }

  @Test
  void provesAPredictionAndRefusesAnotherOne() {
    ImmutableSet<String> loss = ImmutableSet.of(PAIRS.loss().orElseThrow());
    Program plain = PruneDeadOps.slice(PAIRS.main(), loss);
    Program quick = new QuickPrediction(plain, "scull.", pass -> true).of(plain, loss);
    assertThat(quick.root().ops().size()).isLessThan(plain.root().ops().size() / 2);
    Program other =
        plain.mapOps(op -> List.of(op.type().equals("concat") ? swapInputs(op, "X") : op));
    assertThat(SameResults.of(plain, plain, other, loss)).isFalse();
  }

  private static boolean passes(Job job, List<Op> ops) {
    return Checker.job(job.files(), Map.of("trainer/main.pb", main(job).withRootOps(ops))).passes();
  }

  private static Program main(Job job) {
    return job.roles().get(0).main();
  }

  private static List<String> types(Job job) {
    return Lists.transform(main(job).root().ops(), Op::type);
  }

  private static Function<Op, Optional<Op>> on(String type, UnaryOperator<Op> change) {
    return op ->
        Optional.of(op)
            .filter(it -> Batched.is(it) && it.type().equals(type))
            .map(change)
            .filter(it -> !it.equals(op));
  }

  private static Value ints(Integer... values) {
    return Value.ints(List.of(values));
  }

  private static Op flip(Op op, String flag) {
    return op.with(flag, Value.of(!op.flag(flag)));
  }

  private static Op swapInputs(Op op, String slot) {
    return op.withInput(slot, swapped(op.input(slot)));
  }

  private static Op swapOutputs(Op op, String slot) {
    return op.withOutput(slot, swapped(op.output(slot)));
  }

  private static List<String> swapped(List<String> names) {
    List<String> changed = new ArrayList<>(names);
    Collections.swap(changed, 0, names.size() - 1);
    return changed;
  }

  private static Op swapGradients(Op op) {
    return op.withOutput("X@GRAD", op.output("Y@GRAD")).withOutput("Y@GRAD", op.output("X@GRAD"));
  }

  private static Op withOtherFirstIndex(Op op) {
    List<Integer> lanes =
        new ArrayList<>(Lists.transform(op.integers("int32_values"), Long::intValue));
    lanes.set(0, lanes.get(0) == 0 ? 1 : 0);
    return op.with("int32_values", Value.ints(lanes));
  }

  private static Op withOtherActivation(Op op) {
    return op.with("activation_type", Value.of(op.text("activation_type").isEmpty() ? "relu" : ""));
  }
}
