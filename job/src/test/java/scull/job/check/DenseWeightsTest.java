package scull.job.check;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.Lists;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.op.WeightTrade;
import scull.ir.testing.Sketch;
import scull.job.Job;
import scull.plan.model.Source;

/** The passes that spare a step work on whole dense weights, and the checker's proof of them. */
final class DenseWeightsTest {
  private static final String MODEL =
      """
      var emb: float32[50000, 8] persistable parameter
      var g1: float32[50000, 8]
      var g2: float32[50000, 8]
      var decay: float32[50000, 8]
      var emb@GRAD: float32[50000, 8]
      var y: float32[-1, 1]
      var w@GRAD: float32[8, 1]
      a = lookup_table(Ids: i, W: emb) {padding_idx: 3L}
      b = lookup_table(Ids: i2, W: emb) {padding_idx: -1L}
      c = elementwise_add(X: a, Y: b)
      y = mul(X: c, Y: w)
      loss = mean(X: y) {op_role: 256}
      loss@GRAD = fill_constant() {op_role: 257}
      X@GRAD: y@GRAD = mean_grad(X: y, Out@GRAD: loss@GRAD)
      X@GRAD: c@GRAD, Y@GRAD: w@GRAD = mul_grad(X: c, Y: w, Out@GRAD: y@GRAD)
      X@GRAD: a@GRAD, Y@GRAD: b@GRAD = elementwise_add_grad(X: a, Y: b, Out@GRAD: c@GRAD)
      W@GRAD: g1 = lookup_table_grad(Ids: i2, W: emb, Out@GRAD: b@GRAD) {padding_idx: -1L}
      W@GRAD: g2 = lookup_table_grad(Ids: i, W: emb, Out@GRAD: a@GRAD) {padding_idx: 3L}
      emb@GRAD = sum(X: [g1, g2]) {op_role: 1}
      decay = scale(X: emb) {scale: 0.01, op_role: 1}
      emb@GRAD = sum(X: [emb@GRAD, decay]) {op_role: 1}
      ParamOut: emb = sgd(Param: emb, Grad: emb@GRAD, LearningRate: lr)
      ParamOut: w = sgd(Param: w, Grad: w@GRAD, LearningRate: lr)
      """;

  private static Job job(Kind kind, String settings) {
    Sketch sketch = Sketch.of(MODEL);
    return kind.transpile(Source.of(sketch.main(), sketch.startup()), settings);
  }

  private static Program main(Job job) {
    return job.roles().get(0).main();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      ASYNC      | strict: false                       | 2 | trade_weights
      HALF_ASYNC | strict: false                       | 2 | trade_weights
      ASYNC      | passes: {keep-dense-weights: false} | 2 | send
      ASYNC      | worker: downpour-lite               | 2 | send
      ASYNC      | passes: {scatter-gradients: false}  | 0 | trade_weights
      ASYNC      | keep: [g1]                          | 0 | trade_weights
      GEO        | strict: false                       | 2 | ''
      """)
  void doesWhatTheSettingsAllow(Kind kind, String settings, int scattered, String message) {
    Job job = job(kind, settings);
    Kind.assertEqual(job, settings);
    assertThat(main(job).allOps().filter(op -> op.flag("is_sparse"))).hasSize(scattered);
    List<String> messages =
        main(job)
            .allOps()
            .map(Op::type)
            .filter(List.of("send", WeightTrade.TYPE)::contains)
            .toList();
    assertThat(String.join(" ", messages)).isEqualTo(message);
  }

  @Test
  void refusesScatteredRowsThatAreDeclaredDense() {
    Job job = job(Kind.ASYNC, "");
    Program changed =
        main(job).withRootVars(Lists.transform(main(job).root().vars(), Var::densified));
    assertThat(Checker.job(job.files(), Map.of("trainer/main.pb", changed)).passes()).isFalse();
  }

  @Test
  void refusesLazyAdamWOnSparseRows() {
    String adamW =
        "var emb@GRAD: selected_rows float32[100, 8]\nParamOut: emb = adamw(Param: emb, Grad: emb@GRAD, LearningRate: lr) {lazy_mode: true}";
    Sketch sketch = Sketch.of(Sketch.training(adamW));
    Source model = Source.of(sketch.main(), sketch.startup());
    assertThatThrownBy(() -> Kind.ASYNC.transpile(model, "local_sparse: [emb]"))
        .hasMessageContaining("error[lazy-adamw]");
  }

  @Test
  void leavesASmallTable() {
    Sketch sketch = Sketch.of(MODEL.replace("50000", "100"));
    Job job = Kind.ASYNC.transpile(Source.of(sketch.main(), sketch.startup()));
    assertThat(main(job).allOps().filter(op -> op.flag("is_sparse"))).isEmpty();
  }

  private static Named<Function<Op, List<Op>>> on(
      String what, String type, Function<Op, List<Op>> change) {
    return Named.of(what, op -> op.type().equals(type) ? change.apply(op) : List.of(op));
  }

  static Stream<Named<Function<Op, List<Op>>>> tamperings() {
    Op halving =
        Op.of("scale").withInput("X", "w").withOutput("Out", "w").with("scale", Value.of(0.5f));
    return Stream.of(
        on("no trade", WeightTrade.TYPE, op -> List.of()),
        on("two trades", WeightTrade.TYPE, op -> List.of(op, op)),
        on("a change before it", WeightTrade.TYPE, op -> List.of(halving, op)),
        on("a change after it", WeightTrade.TYPE, op -> List.of(op, halving)),
        on("another table", WeightTrade.TYPE, op -> List.of(op.with("table_id", Value.of(1)))),
        on(
            "another order",
            WeightTrade.TYPE,
            op -> List.of(op.withInput("X", Lists.reverse(op.input("X"))))),
        on("trained padding", "where", op -> List.of(op.withInput("X", op.input("Y")))),
        on("the padding of other ids", "equal", op -> List.of(op.withInput("X", "i2"))),
        on(
            "ones for the padding",
            "fill_constant_batch_size_like",
            op -> List.of(op.with("value", Value.of(1f)))),
        on(
            "a lookup left out",
            "sum",
            op -> List.of(op.withInput("X", op.input("X").subList(0, 2)))));
  }

  @ParameterizedTest
  @MethodSource("tamperings")
  void refuses(Function<Op, List<Op>> tampering) {
    Job job = job(Kind.ASYNC, "");
    Program changed = main(job).mapOps(tampering);
    assertThat(changed).isNotEqualTo(main(job));
    assertThat(Checker.job(job.files(), Map.of("trainer/main.pb", changed)).passes()).isFalse();
  }
}
