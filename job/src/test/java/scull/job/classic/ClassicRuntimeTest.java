package scull.job.classic;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.ImmutableList;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.build.Initializer;
import scull.ir.build.ProgramBuilder;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.testing.Fixtures;
import scull.job.Job;
import scull.job.Sources;
import scull.job.Transpiler;
import scull.plan.Verdict;
import scull.plan.classic.ClassicPlan;
import scull.plan.classic.ClassicPlanner;
import scull.plan.classic.Placement;
import scull.plan.classic.Slice;
import scull.plan.classic.Stored;
import scull.plan.model.Model;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;
import scull.plan.yaml.JobYaml;

final class ClassicRuntimeTest {
  private static final Source CTR = Sources.read(Fixtures.project("testdata/ctr"));
  private static final String SLICED = "classic: {min_block_size: 8}\n";

  private final Diagnostics diagnostics = new Diagnostics();

  @Test
  void slicesStateWithItsParameterAndCopiesScalars() {
    ClassicPlan plan = plan(CTR, SLICED + "servers: 4");

    assertThat(placement(plan, "id_emb").sections()).containsExactly(23L, 23L, 22L, 22L);
    assertThat(plan.stored())
        .filteredOn(stored -> stored.name().startsWith("id_emb_"))
        .allSatisfy(
            stored -> {
              assertThat(stored.pieces()).hasSize(4);
              assertThat(stored.isSliced()).isEqualTo(stored.name().contains("moment"));
            })
        .hasSize(4);
    assertThat(placement(plan, "hidden.b").whyWhole()).contains("it has no rows");
  }

  @Test
  void errorClippingIsNamedThoughMinimizeGivesItNoRole() {
    Program clipping =
        CTR.main()
            .mapOps(op -> op.type().equals("relu_grad") ? List.of(op, clipAfter(op)) : List.of(op));
    plan(
        new Source(
            "main",
            clipping,
            CTR.startup(),
            CTR.loss(),
            CTR.feeds(),
            CTR.fetches(),
            CTR.scheduler()),
        "mode: sync\ntrainers: 2");

    assertThat(diagnostics.all()).anyMatch(found -> found.message().contains("clips gradients"));
  }

  @ParameterizedTest
  @CsvSource({"1, 5", "100, 4", "133, 2", "200, 2", "201, 1"})
  void noSliceIsBelowTheMinimum(int minimum, int slices) {
    assertThat(
            placement(
                    plan(
                        model("sgd", "w"),
                        "servers: 5\nclassic: {min_block_size: " + minimum + "}"),
                    "w")
                .slices())
        .hasSize(slices);
  }

  @Test
  void keepsWholeWhatANormNeeds() {
    assertThat(placement(plan(model("lars_momentum", "w"), SLICED), "w").whyWhole())
        .contains("lars_momentum needs all of it");
  }

  @ParameterizedTest
  @ValueSource(strings = {"bytes", "round-robin", "hash"})
  void theSlicesOfAParameterGetDifferentServers(String method) {
    ClassicPlan plan =
        plan(CTR, "servers: 3\nclassic: {min_block_size: 8, dispatch: " + method + "}");

    assertThat(plan.placements())
        .allSatisfy(
            each -> assertThat(each.slices()).extracting(Slice::server).doesNotHaveDuplicates())
        .anyMatch(Placement::isSliced);
  }

  @Test
  void bytesBalanceBetterThanTurns() {
    assertThat(fullestServer("bytes")).isLessThan(fullestServer("round-robin"));
  }

  @Test
  void aHashedParameterKeepsItsServerWhenOthersCome() {
    String yaml = "servers: 7\nclassic: {dispatch: hash}";

    assertThat(placement(plan(model("sgd", "v", "w"), yaml), "w").slices())
        .isEqualTo(placement(plan(model("sgd", "w"), yaml), "w").slices());
  }

  @Test
  void everyGradientThatIsSentHasAServerThatExpectsIt() {
    Job job = transpile(CTR, SLICED + "mode: sync\ntrainers: 2\nservers: 3");

    List<String> sent = new ArrayList<>();
    List<String> expected = new ArrayList<>();
    for (Op op : job.roles().stream().flatMap(role -> role.main().allOps()).toList()) {
      for (int index = 0; index < op.input("X").size(); index++) {
        if (op.type().equals("send")) {
          sent.add(op.input("X").get(index) + " at " + op.texts("epmap").get(index));
        } else if (op.type().equals("listen_and_serv")) {
          expected.add(op.input("X").get(index) + " at " + op.text("endpoint"));
        }
      }
    }
    assertThat(sent)
        .containsExactlyInAnyOrderElementsOf(expected)
        .anyMatch(name -> name.startsWith("id_emb@GRAD.block2.trainer_1"));
    assertThat(job.roles().get(0).main().root().ops())
        .extracting(Op::type)
        .doesNotContain("adam")
        .containsSubsequence(
            "distributed_lookup_table",
            "split_selected_rows",
            "send",
            "send_barrier",
            "recv",
            "fetch_barrier",
            "concat");
    assertThat(job.files())
        .isEqualTo(transpile(CTR, SLICED + "mode: sync\ntrainers: 2\nservers: 3").files());
  }

  @Test
  void slicesAvoidTheUsersNames() {
    ClassicPlan plan = plan(model("sgd", "w", "w.block0"), SLICED);

    assertThat(
            plan.stored().stream()
                .filter(Stored::isSliced)
                .flatMap(stored -> stored.pieces().stream())
                .map(piece -> piece.variable().name()))
        .hasSize(4)
        .doesNotContain("w.block0")
        .doesNotHaveDuplicates();
  }

  @Test
  void saysWhichSettingsItHasNoUseFor() {
    plan(
        CTR,
        "mode: sync\nthreads: 2\ntables: {id_emb: {shards: 4}}\ncommunicator: {thread_pool_size: 2}");

    assertThat(diagnostics.all())
        .extracting(Diagnostic::message)
        .anyMatch(text -> text.startsWith("threads has no"))
        .anyMatch(text -> text.startsWith("tables.id_emb.shards has no"))
        .anyMatch(text -> text.contains("thread_pool_size has no"));
  }

  @Test
  void mergedGradientsAreApproximate() {
    assertThat(plan(CTR, "communicator: {max_merge_var_num: 4}").plan().verdicts())
        .noneMatch(ClassicRuntimeTest::isExact);
    assertThat(plan(CTR, "communicator: {max_merge_var_num: 1}").plan().verdicts())
        .allMatch(ClassicRuntimeTest::isExact);
  }

  private static boolean isExact(Verdict verdict) {
    return verdict.differences().isEmpty();
  }

  @Test
  void refusesAnOpThatItLacksByName() {
    assertThatThrownBy(() -> transpile(model("novel_rule", "w"), ""))
        .isInstanceOf(ScullException.class)
        .hasMessageContaining("cannot run this novel_rule op");
  }

  @Test
  void refusesSeveralPrograms() {
    assertThatThrownBy(() -> Transpiler.transpile(List.of(CTR, CTR), spec(""), diagnostics))
        .hasMessageContaining("takes one program");
  }

  @ParameterizedTest
  @ValueSource(strings = {"dnn", "wide_deep", "deepfm", "dnn_lod_sparse_embedding"})
  void corpusModelsAreExact(String name) {
    Job job = transpile(Sources.read(Fixtures.shared("corpus/models/" + name)), "mode: sync");

    assertThat(job.plan().verdicts()).isNotEmpty().allMatch(ClassicRuntimeTest::isExact);
    assertThat(job.traffic().pulls()).isBetween(1L, 2L);
  }

  private long fullestServer(String method) {
    long[] bytes = new long[2];
    plan(CTR, "classic: {dispatch: " + method + "}").stored().stream()
        .flatMap(stored -> stored.pieces().stream())
        .forEach(
            piece ->
                bytes[piece.server()] +=
                    piece.variable().tensor().orElseThrow().bytes().orElseThrow());
    return Math.max(bytes[0], bytes[1]);
  }

  /** Parameters of 100 by 4, each with this optimizer. */
  private static Source model(String optimizer, String... parameters) {
    ProgramBuilder b = new ProgramBuilder();
    TensorType type = TensorType.of(DataType.FLOAT32, 100, 4);
    TensorType one = TensorType.of(DataType.FLOAT32, 1);
    String x = b.feed("x", type);
    String rate = b.state("rate", one, Initializer.constant(1));
    List<String> weights =
        Stream.of(parameters)
            .map(name -> b.parameter(name, type, Initializer.constant(1)))
            .toList();
    String loss =
        b.withRole(
            OpRole.LOSS,
            () ->
                b.op("mean").input("X", b.op("sum").input("X", weights).result(type)).result(one));
    for (String weight : weights) {
      String gradient = b.withRole(OpRole.BACKWARD, () -> b.op("scale").input("X", x).result(type));
      b.op(optimizer)
          .input("Param", weight)
          .input("Grad", gradient)
          .input("LearningRate", rate)
          .output("ParamOut", weight)
          .add();
    }
    return new Source(
        "main",
        b.main(),
        b.startup(),
        Optional.of(loss),
        ImmutableList.of(x),
        ImmutableList.of(),
        Optional.empty());
  }

  @CanIgnoreReturnValue
  private ClassicPlan plan(Source source, String yaml) {
    return ClassicPlanner.plan(List.of(source), spec(yaml), Model::main, diagnostics);
  }

  private static Op clipAfter(Op op) {
    String gradient = op.output("X@GRAD").get(0);
    return Op.of("clip")
        .withInput("X", gradient)
        .withOutput("Out", gradient)
        .withRole(OpRole.UNSPECIFIED);
  }

  private Job transpile(Source source, String yaml) {
    return Transpiler.transpile(List.of(source), spec(yaml), diagnostics);
  }

  private static JobSpec spec(String yaml) {
    return JobYaml.parse("runtime: classic\n" + yaml, "job.yaml").build();
  }

  private static Placement placement(ClassicPlan plan, String parameter) {
    return plan.placements().stream()
        .filter(each -> each.update().parameters().contains(parameter))
        .findFirst()
        .orElseThrow();
  }
}
