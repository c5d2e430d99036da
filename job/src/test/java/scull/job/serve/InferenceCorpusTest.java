package scull.job.serve;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.ImmutableList;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.VarType;
import scull.ir.analysis.Dataflow;
import scull.ir.analysis.WellFormedness;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.op.Lookup;
import scull.ir.op.Optimizer;
import scull.ir.op.RemoteOps;
import scull.ir.testing.Fixtures;
import scull.job.Sources;
import scull.job.json.Json;
import scull.passes.Pipeline;
import scull.passes.Role;
import scull.passes.serve.LocalizeLookups;
import scull.passes.serve.Signature;
import scull.plan.SparseTable;
import scull.plan.model.Source;

/** Rewrites programs that others wrote, and holds the results against their inputs. */
final class InferenceCorpusTest {
  @TempDir Path folder;

  static Stream<Path> programs() throws IOException {
    try (Stream<Path> found = Files.walk(Fixtures.shared("corpus"), 3)) {
      return found
          .filter(path -> path.endsWith("model.json"))
          .map(Path::getParent)
          .sorted()
          .toList()
          .stream();
    }
  }

  @ParameterizedTest
  @MethodSource("programs")
  void everyProgramBecomesATestProgram(Path model) {
    Source source = Sources.read(model);
    Diagnostics diagnostics = new Diagnostics();
    Inference inference =
        Inference.alone(source, List.of(source.loss().orElseThrow()), diagnostics);
    Program main = inference.main();
    assertThat(main.allOps().filter(op -> op.role().isBackward() || Optimizer.of(op).isPresent()))
        .isEmpty();
    assertThat(
            main.allOps()
                .filter(
                    op ->
                        op.attribute(RemoteOps.IS_TEST).isPresent()
                            && Lookup.forward(op).isEmpty()))
        .allMatch(op -> op.flag(RemoteOps.IS_TEST));
    boolean needsWholeTable =
        Set.of("lookup_in_while", "lookup_in_cond", "lookup_and_matmul").contains(source.name());
    assertThat(lookups(main).anyMatch(Lookup::asksToBeRemote)).isEqualTo(needsWholeTable);
    assertThat(diagnostics.all()).hasSize(needsWholeTable ? 1 : 0);

    inference.write(folder);
    List<String> known =
        Stream.concat(
                ((List<?>) Json.read(folder.resolve("inference.json")).get("held"))
                    .stream().map(held -> (String) ((Map<?, ?>) held).get("name")),
                inference.pulledTables().stream().map(SparseTable::name))
            .toList();
    assertThat(WellFormedness.unsetReads(main, inference.startup()))
        .allMatch(read -> known.contains(read.name()));
  }

  @Test
  void fourHundredAndEightLookupsBecomeOnePull() {
    Source saved = SavedModels.read(Fixtures.shared("wild/rec_slot_dnn_infer.pdmodel"));
    Source training = SavedModels.read(Fixtures.shared("wild/feed_join_train.pb"));
    List<String> scores =
        training
            .main()
            .allOps()
            .filter(op -> op.type().equals("sigmoid"))
            .map(op -> op.outputNames().get(0))
            .toList();
    Inference served = Inference.alone(saved, List.of(), new Diagnostics());
    assertThat(Signature.of(served.withSignature())).isEqualTo(Signature.of(saved.main()));
    for (Inference inference :
        List.of(served, Inference.alone(training, scores, new Diagnostics()))) {
      assertThat(lookups(inference.main())).isEmpty();
      assertThat(pulls(inference.main()).map(pull -> RemoteOps.ids(pull).size()))
          .containsExactly(408);
    }
  }

  static Stream<Path> rewrittenByPaddle() throws IOException {
    try (Stream<Path> cases = Files.walk(Fixtures.shared("corpus/cases"));
        Stream<Path> classic = Files.walk(Fixtures.shared("paddle/classic/jobs"))) {
      return Stream.concat(
          cases.filter(
              path -> path.endsWith("main.pb") && path.toString().contains("paddle-2.6.2")),
          classic.filter(path -> path.endsWith("trainer0.main.pb")))
          .sorted()
          .toList()
          .stream();
    }
  }

  @ParameterizedTest
  @MethodSource("rewrittenByPaddle")
  void whatPaddleRewroteBecomesLocalAgain(Path file) {
    Path startup = file.resolveSibling(file.getFileName().toString().replace("main", "startup"));
    Source source =
        Files.exists(startup)
            ? Sources.read(file, startup, Optional.empty())
            : Sources.readLoosely(file);
    Role local =
        new Pipeline(ImmutableList.of(new LocalizeLookups()))
            .run(
                ImmutableList.of(new Role("trainer", source.main(), source.startup())),
                new Diagnostics(),
                Pipeline.Observer.NONE)
            .get(0);
    assertThat(Stream.concat(local.main().allOps(), local.startup().allOps()).map(Op::type))
        .noneMatch(type -> type.matches("distributed_.*|send.*|recv|fetch_barrier|fake_init"));
    assertThat(lookups(local.main()).map(Lookup::output))
        .containsExactlyInAnyOrderElementsOf(
            Stream.concat(
                    lookups(source.main()).map(Lookup::output),
                    pulls(source.main()).flatMap(op -> op.outputNames().stream()))
                .toList());
    Dataflow flow = Dataflow.of(local.main());
    assertThat(lookups(local.main()))
        .allMatch(
            lookup ->
                flow.var(lookup.table()).orElseThrow().type().kind() == VarType.Kind.LOD_TENSOR);
  }

  private static Stream<Lookup> lookups(Program program) {
    return program.allOps().flatMap(op -> Lookup.forward(op).stream());
  }

  private static Stream<Op> pulls(Program program) {
    return program.allOps().filter(op -> op.type().equals(RemoteOps.PULL));
  }
}
