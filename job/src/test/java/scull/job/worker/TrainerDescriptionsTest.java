package scull.job.worker;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.TextFormat;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Level;
import scull.ir.testing.Fixtures;
import scull.job.worker.WorkerFacts.DenseFacts;
import scull.job.worker.WorkerFacts.SparseFacts;
import scull.plan.spec.JobSpec;
import scull.plan.yaml.JobYaml;
import scull.serialization.program.ProgramFiles;
import scull.serialization.proto.TrainerProto.TableParameter;
import scull.serialization.proto.TrainerProto.TrainerDesc;

class TrainerDescriptionsTest {
  // The inputs of testdata/make_worker_references.py.
  private static final Program STAGE =
      ProgramFiles.read(Fixtures.project("testdata/workers/stage.pbtxt"));
  private static final DenseFacts FROZEN = new DenseFacts(4, List.of("frozen"), List.of());
  private static final WorkerFacts FACTS =
      new WorkerFacts(
          STAGE,
          "loss",
          List.of(
              new DenseFacts(2, List.of("w", "b"), List.of("w@GRAD", "b@GRAD")),
              new DenseFacts(3, List.of("v"), List.of("v@GRAD")),
              FROZEN),
          List.of(
              new SparseFacts(1, "tags", 4, false, List.of("tag"), List.of("tag_rows"), List.of()),
              new SparseFacts(
                  0,
                  "emb",
                  11,
                  true,
                  List.of("user", "item"),
                  List.of("user_rows", "item_rows"),
                  List.of("user_rows@GRAD", "item_rows@GRAD"))));

  private final Diagnostics diagnostics = new Diagnostics();

  private static JobSpec spec(String keys) {
    return JobYaml.parse("{" + keys + "}", "job.yaml").threads(3).build();
  }

  @ParameterizedTest
  @CsvSource({"mode: async, false", "worker: downpour-lite, true", "mode: geo, true"})
  void anAsyncJobWithOneThreadUsesAWorkerOnlyIfItNamesOne(String keys, boolean runs) {
    assertThat(TrainerDescriptions.runs(JobYaml.parse(keys, "job.yaml").build())).isEqualTo(runs);
  }

  private TrainerDesc describe(String keys, WorkerFacts facts) throws IOException {
    return TextFormat.parse(
        TrainerDescriptions.forJob(spec(keys), facts, diagnostics).text(), TrainerDesc.class);
  }

  private static TrainerDesc paddles(String name) throws IOException {
    return TextFormat.parse(
        Files.readString(Fixtures.project("testdata/workers/expected/" + name + ".pbtxt")),
        TrainerDesc.class);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          hogwild | mode: geo
          hogwild-infer | mode: geo, worker: {type: hogwild, infer: true, stat_vars: hits}
          hogwild-pulled-infer | worker: {type: hogwild, infer: true, stat_vars: hits}
          downpour-lite | mode: async
          downpour-lite | mode: sync
          downpour-lite | mode: half-async
          downpour-lite-infer | worker: {type: downpour-lite, infer: true, stat_vars: hits}
          downpour-sgd | worker: downpour-sgd
          downpour-sgd-conditional | worker: {type: downpour-sgd, cvm: strip, conditional_pushes: {0: 3, 1: 2}}
          downpour-sgd-infer | worker: {type: downpour-sgd, cvm: none, infer: true, skip_ops: [auc, print], stat_vars: hits}
          downpour-sgd-opt-local | worker: {type: downpour-sgd-opt, cvm: keep, local_tables: emb}
          downpour-sgd-opt-async | worker: {type: downpour-sgd-opt, cvm: strip, async_tables: emb}
          downpour-sgd-opt-infer | worker: {type: DownpourSGDOPT, cvm: none, infer: true, skip_ops: auc, stat_vars: hits}
          section-f-then-b | worker: {type: section, stage: 1, stages: 4, microbatches: 8, start_cpu_core_id: 2, place_id: 5, schedule_mode: F-then-B}
          section-1f1b | worker: {type: section, stage: 1, stages: 4, microbatches: 8, start_cpu_core_id: 2, place_id: 5, schedule_mode: 1F1B}
          heter-section | worker: {type: heter-section, stage: 1, microbatches: 8, stage_trainers: [2, 5]}
          """)
  void matchesPaddleFieldByField(String reference, String keys) throws IOException {
    assertThat(describe(keys, FACTS)).isEqualTo(paddles(reference));
    assertThat(diagnostics.all()).noneMatch(found -> found.level() == Level.ERROR);
  }

  @Test
  void keepsTheProgramConfigWhenNoDenseTableIsPushed() throws IOException {
    assertThat(describe("", new WorkerFacts(STAGE, "loss", List.of(FROZEN), FACTS.sparse())))
        .isEqualTo(paddles("downpour-lite-no-dense"));
  }

  @Test
  void marksALocalTableThatIsNotTheLast() throws IOException {
    TrainerDesc desc = describe("worker: {type: downpour-sgd-opt, local_tables: tags}", FACTS);
    assertThat(desc.getDownpourParam().getSparseTableList())
        .extracting(TableParameter::getIsLocal)
        .containsExactly(true, false);
  }

  @Test
  void fillsInWhatTheJobImplies() throws IOException {
    assertThat(
            describe("trainers: 4, worker: {type: heter-section, stages: 2}", FACTS)
                .getTrainersList())
        .containsExactly(4, 4);
    WorkerFacts plain = new WorkerFacts(STAGE, "loss", List.of(), FACTS.sparse().subList(0, 1));
    assertThat(describe("worker: downpour-sgd", plain).getNoCvm()).isTrue();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          mode: async                     | DownpourLiteWorker | true  | 0
          mode: geo                       | HogwildWorker      | true  | 0
          mode: sync                      | DownpourLiteWorker | false | 0
          mode: half-async                | DownpourLiteWorker | false | 0
          worker: hogwild                 | HogwildWorker      | false | 1
          mode: geo, worker: DownpourLite | DownpourLiteWorker | false | 1
          worker: downpour-sgd            | DownpourWorker     | false | 1
          worker: downpour-sgd-opt        | DownpourWorkerOpt  | false | 1
          worker: section                 | SectionWorker      | false | 1
          worker: heter-section           | HeterSectionWorker | false | 1
          """)
  void saysWhetherTheLauncherMayUseIt(String keys, String name, boolean runs, int warnings) {
    assertThat(TrainerDescriptions.forJob(spec(keys), FACTS, diagnostics).workerName())
        .isEqualTo(name);
    assertThat(TrainerDescriptions.runs(spec(keys))).isEqualTo(runs);
    assertThat(diagnostics.all())
        .hasSize(warnings)
        .allMatch(found -> found.message().contains("steps from Python"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          type: downpour-lite, stat_vars: hit | did you mean "hits"?
          type: downpour-sgd, conditional_pushes: {0: 4} | names "4", which is not the id
          type: downpour-sgd-opt, local_tables: tag | did you mean "tags"?
          type: downpour-sgd-opt, async_tables: embs | did you mean "emb"?
          """)
  void refusesNamesThatTheProgramLacks(String options, String expected) throws IOException {
    describe("worker: {" + options + "}", FACTS);
    assertThat(diagnostics.all())
        .filteredOn(found -> found.level() == Level.ERROR)
        .singleElement()
        .extracting(Diagnostic::render)
        .asString()
        .contains(expected, "job.yaml:1");
  }

  @Test
  void namesEveryOpThatASubstringSkips() throws IOException {
    List<Op> ops = Stream.of("mul", "matmul_v2", "relu", "send").map(Op::of).toList();
    WorkerFacts facts =
        new WorkerFacts(STAGE.withRoot(STAGE.root().withOps(ops)), "loss", List.of(), List.of());
    TrainerDesc desc =
        describe("worker: {type: downpour-lite, infer: true, skip_ops: [mul, rleu]}", facts);
    assertThat(desc.getDownpourParam().getSkipOpsList()).contains("send", "mul");
    assertThat(diagnostics.all())
        .extracting(Diagnostic::message)
        .containsExactly(
            "worker.infer leaves out every op of type send, so the job does not train as written",
            "worker.skip_ops leaves out every op of type mul, matmul_v2, so the job does not train as written",
            "no op's type contains \"rleu\", from worker.skip_ops");
  }
}
