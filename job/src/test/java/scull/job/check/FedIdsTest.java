package scull.job.check;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Lists;
import com.google.protobuf.ByteString;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.op.FedIds;
import scull.ir.op.HotRows;
import scull.ir.testing.Fixtures;
import scull.ir.testing.Sketch;
import scull.job.Job;
import scull.job.Sources;
import scull.plan.model.Source;
import scull.serialization.program.ProgramFiles;

/** The passes that move work on ids to the launcher, and the checker's proof of them. */
final class FedIdsTest {
  private static final String MAIN = "trainer/main.pb";
  private static final String HOT = "trainers: 1";
  private static final String SLOTS =
      """
      var j: int64[-1, 1] lod 1 feed
      var m: float32[100, 8] persistable
      var z: float32[-1, 32]
      a = lookup_table(Ids: i, W: emb) {is_sparse: true}
      b = lookup_table(Ids: j, W: emb) {is_sparse: true}
      c = lookup_table(Ids: i2, W: emb) {is_sparse: true}
      p = sequence_pool(X: b) {pooltype: "SUM"}
      z = concat(X: [a, p, c, dense]) {axis: 1}
      loss = mean(X: z) {op_role: 256}
      loss@GRAD = fill_constant() {op_role: 257}
      X@GRAD: z@GRAD = mean_grad(X: z, Out@GRAD: loss@GRAD)
      X@GRAD: [a@GRAD, p@GRAD, c@GRAD, dense@GRAD] = concat_grad(X: [a, p, c, dense], Out@GRAD: z@GRAD) {axis: 1}
      X@GRAD: b@GRAD = sequence_pool_grad(X: b, Out@GRAD: p@GRAD) {pooltype: "SUM"}
      W@GRAD: emb@GRAD@0 = lookup_table_grad(Ids: i, W: emb, Out@GRAD: a@GRAD) {is_sparse: true}
      W@GRAD: emb@GRAD@1 = lookup_table_grad(Ids: j, W: emb, Out@GRAD: b@GRAD) {is_sparse: true}
      W@GRAD: emb@GRAD@2 = lookup_table_grad(Ids: i2, W: emb, Out@GRAD: c@GRAD) {is_sparse: true}
      emb@GRAD = sum(X: [emb@GRAD@0, emb@GRAD@1, emb@GRAD@2]) {op_role: 1}
      ParamOut: emb, MomentOut: m = adagrad(Param: emb, Moment: m, Grad: emb@GRAD, LearningRate: lr)
      """;

  private static Job job(Kind kind, String model, String settings) {
    Sketch sketch = Sketch.of(model);
    return kind.transpile(Source.of(sketch.main(), sketch.startup()), settings);
  }

  private static List<String> launchersOps(Job job) {
    return job.roles().get(0).main().allOps().filter(FedIds::needsLauncher).map(Op::type).toList();
  }

  private static boolean passes(Job job, String file, ByteString content) {
    Map<String, ByteString> files = new HashMap<>(job.files());
    files.put(file, content);
    return Kind.check(files).passes();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      ASYNC      | strict: false                  | join_ids distinct_ids
      ASYNC      | passes: {pool-rows: false}     | distinct_ids
      ASYNC      | trainers: 1                    | join_ids distinct_ids borrow_rows return_rows
      ASYNC      | keep: [a, c]                   | distinct_ids
      ASYNC      | worker: downpour-lite          | ''
      HALF_ASYNC | passes: {feed-keys: false}     | join_ids
      SYNC       | strict: false                  | join_ids distinct_ids
      """)
  void movesWhatTheSettingsAllow(Kind kind, String settings, String ops) {
    Job job = job(kind, SLOTS, settings);
    assertThat(String.join(" ", launchersOps(job))).isEqualTo(ops);
    assertThat(Kind.check(job.files()).passes()).isTrue();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      0.001 | trainers: 2                    | 16
      0.002 | trainers: 2                    | 8
      0.002 | trainers: 4                    | 4
      0.003 | trainers: 2                    |
      0.001 | trainers: 5                    |
      0.001 | passes: {keep-hot-rows: false} |
      0.001 | schedule: {type: exponential, gamma: 0.9} |
      """)
  void severalTrainersKeepRowsOnlyUnderSmallStepsOfAdam(
      float rate, String settings, @Nullable Long updates) {
    Source ctr = Sources.read(Fixtures.project("testdata/ctr"));
    Program startup =
        ctr.startup()
            .mapOps(
                op ->
                    List.of(
                        op.output("Out").equals(List.of("learning_rate_0"))
                            ? op.with("value", Value.of(rate)).with("str_value", Value.of(""))
                            : op));
    Job job = Kind.ASYNC.transpile(Source.of(ctr.main(), startup), settings);
    assertThat(job.roles().get(0).main().allOps().filter(op -> op.type().equals(HotRows.BORROW)))
        .extracting(op -> op.integer(HotRows.UPDATES, 0))
        .isEqualTo(updates == null ? List.of() : List.of(updates, updates));
    assertThat(Kind.check(job.files()).passes()).isTrue();
  }

  @ParameterizedTest
  @CsvSource({"ASYNC, trainers: 1", "ASYNC, trainers: 8", "SYNC, trainers: 2"})
  void denseAdamOnRowsMustReadItsPowersOneStepAhead(Kind kind, String settings) {
    Job job = kind.transpile(Sources.read(Fixtures.project("testdata/ctr")), settings);
    Program main = job.roles().get(0).main();
    Kind.assertEqual(job, settings);
    List<Op> advances =
        main.allOps()
            .filter(op -> op.type().equals("scale") && op.outputNames().get(0).contains("_pow_"))
            .toList();
    assertThat(advances).isNotEmpty();
    for (List<Op> gone : Lists.newArrayList(advances, advances.subList(0, 1))) {
      Program late = main.mapOps(op -> gone.contains(op) ? List.of() : List.of(op));
      assertThat(passes(job, MAIN, ProgramFiles.toByteString(late))).isFalse();
    }
    Program slower =
        main.mapOps(op -> List.of(advances.contains(op) ? op.with("scale", Value.of(0.5f)) : op));
    assertThat(passes(job, MAIN, ProgramFiles.toByteString(slower))).isFalse();
  }

  @Test
  void leavesAnotherKindOfPooling() {
    Job job = job(Kind.SYNC, SLOTS.replace("SUM", "MAX"), "");
    assertThat(launchersOps(job)).containsExactly(FedIds.DISTINCT);
  }

  private static List<Op> tampered(Op op) {
    List<String> ids = op.input("Ids");
    List<String> fewer = ids.isEmpty() ? ids : ids.subList(1, ids.size());
    return switch (op.type()) {
      case FedIds.JOIN ->
          List.of(
              op.withInput("Ids", Lists.reverse(ids)),
              op.withInput("Ids", fewer),
              op.with(FedIds.WIDTH, Value.of(4)));
      case FedIds.DISTINCT -> List.of(op.withInput("Ids", "i"));
      case HotRows.BORROW ->
          List.of(
              op.withOutput("Out", Lists.reverse(op.output("Out"))),
              op.with(HotRows.PARTS, Value.ints(List.of(1, 0))),
              op.with("padding_idx", Value.of(3L)));
      case HotRows.RETURN ->
          List.of(op.withInput("X", Lists.reverse(op.input("X"))), op.withInput("Ids", "i"));
      case "lookup_table_v2", "lookup_table_v2_grad" ->
          ids.get(0).contains("cells")
              ? List.of(op.withInput("Ids", "i"), op.with("padding_idx", Value.of(0L)))
              : List.of();
      case "concat", "concat_grad" ->
          op.integer("axis", 0) == 1
              ? List.of(op.withInput("X", Lists.reverse(op.input("X"))))
              : List.of();
      default -> List.of();
    };
  }

  @Test
  void refusesAnyChangeToThoseOps() {
    Job job = job(Kind.ASYNC, SLOTS, HOT);
    Program main = job.roles().get(0).main();
    List<String> escaped = new ArrayList<>();
    int tried = 0;
    for (Op op : main.root().ops()) {
      for (Op other : tampered(op)) {
        tried++;
        Program changed = main.mapOps(each -> List.of(each.equals(op) ? other : each));
        if (passes(job, MAIN, ProgramFiles.toByteString(changed))) {
          escaped.add(other.toString());
        }
      }
    }
    assertThat(escaped).isEmpty();
    assertThat(tried).isEqualTo(15);
    Program forgetful =
        main.mapOps(op -> op.type().equals(HotRows.RETURN) ? List.of() : List.of(op));
    assertThat(passes(job, MAIN, ProgramFiles.toByteString(forgetful))).isFalse();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      ASYNC | "native_loop": false           | "native_loop": true
      SYNC  | "keys": "scull.batch.ids.emb"  | "keys": "scull.batch.rows.emb"
      """)
  void refusesAnotherWayToRunThem(Kind kind, String old, String changed) {
    Job job = job(kind, SLOTS, "");
    String text = requireNonNull(job.files().get("job.json")).toStringUtf8();
    assertThat(text).contains(old);
    assertThat(passes(job, "job.json", ByteString.copyFromUtf8(text.replace(old, changed))))
        .isFalse();
  }
}
