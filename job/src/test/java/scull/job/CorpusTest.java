package scull.job;

import static com.google.common.collect.ImmutableSet.toImmutableSet;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Iterables;
import com.google.common.collect.Maps;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.op.HotRows;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.ir.testing.Fixtures;
import scull.plan.Plan;
import scull.plan.ProgramPlan;
import scull.plan.SparseTable;
import scull.plan.Verdict;
import scull.plan.facts.Home;
import scull.plan.model.Embedding;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.plan.yaml.JobYaml;
import scull.serialization.program.ProgramFiles;

/** Every reference program, in every mode. {@code -Dscull.exhaustive=true} spares none. */
final class CorpusTest {
  private static final ImmutableSet<String> LARGEST =
      ImmutableSet.of("models/deepfefm", "models/ffm");

  /** Programs are read as the tests run, so that a missing corpus shows as a skip. */
  @TestFactory
  Stream<DynamicTest> transpilesWithoutDroppingAnything() throws IOException {
    Map<String, Boolean> paddleIsRight = new LinkedHashMap<>();
    rows("models/INDEX.tsv")
        .forEach(
            row ->
                paddleIsRight.put(
                    "models/" + row.get(0),
                    row.get(8).equals("ok") && onlyHarmlessFaults(row.get(11))));
    rows("cases/VERDICTS.tsv")
        .forEach(row -> paddleIsRight.put("cases/" + row.get(0), row.get(1).startsWith("Right")));
    assertThat(paddleIsRight).hasSize(34 + 43);
    return paddleIsRight.entrySet().stream()
        .map(
            entry ->
                DynamicTest.dynamicTest(
                    entry.getKey(), () -> check(entry.getKey(), entry.getValue())));
  }

  /** The small cases try half-async, whose passes the other modes have too. */
  private static List<Mode> modes(String name) {
    if (name.startsWith("cases/") || Boolean.getBoolean("scull.exhaustive")) {
      return List.of(Mode.values());
    }
    return LARGEST.contains(name) ? List.of(Mode.ASYNC) : List.of(Mode.ASYNC, Mode.SYNC, Mode.GEO);
  }

  private static void check(String name, boolean paddleIsRight) {
    Path folder = Fixtures.shared("corpus/" + name);
    Source source = Sources.read(folder);
    for (Mode mode : modes(name)) {
      Diagnostics diagnostics = new Diagnostics();
      Job job = Transpiler.transpile(List.of(source), spec(source, mode), diagnostics);
      assertThat(diagnostics.all())
          .as(name + " in " + mode.label())
          .noneMatch(each -> each.code().equals("unproven-speedup"));
      assertNothingDropped(source.main(), job, name + " in " + mode.label());
      if (mode == Mode.ASYNC && paddleIsRight) {
        Program paddles =
            ProgramFiles.read(Sources.require(folder.resolve("paddle-2.6.2/async"), "main"));
        for (String type : List.of(RemoteOps.PULL, RemoteOps.PUSH, RemoteOps.SEND)) {
          assertThat(ops(job.roles().get(0).main(), type))
              .filteredOn(
                  op ->
                      !RemoteOps.makesRows(op)
                          && Pull.of(op).filter(pull -> pull.ofLookups().isEmpty()).isEmpty())
              .as(name + ": " + type)
              .hasSizeLessThanOrEqualTo(ops(paddles, type).size());
        }
      }
    }
  }

  /** What the input trains is read off its optimizer ops, and not taken from the plan. */
  private static void assertNothingDropped(Program input, Job job, String what) {
    Plan plan = job.plan();
    Program trainer = job.roles().get(0).main();
    Map<String, Verdict> verdicts = Maps.uniqueIndex(plan.verdicts(), Verdict::parameter);
    Set<String> trained = updated(input);
    Set<String> stillUpdated = updated(trainer);
    Set<String> lookedUp =
        input
            .allOps()
            .filter(op -> op.type().startsWith("lookup_table"))
            .flatMap(op -> op.input("W").stream())
            .collect(toImmutableSet());
    Set<String> written =
        input.allOps().flatMap(op -> op.outputNames().stream()).collect(toImmutableSet());
    Set<String> read =
        input.allOps().flatMap(op -> op.inputNames().stream()).collect(toImmutableSet());
    Set<String> frozen =
        input.root().vars().stream()
            .filter(var -> var.is(Var.Flag.PARAMETER))
            .map(Var::name)
            .filter(name -> read.contains(name) && !written.contains(name))
            .collect(toImmutableSet());
    assertThat(trained).as(what).isNotEmpty();
    for (String name : Iterables.concat(trained, lookedUp, frozen)) {
      assertThat(verdicts.get(name)).as(what + ": verdict of " + name).isNotNull();
      assertThat(verdicts.get(name).home())
          .as(what + ": home of " + name)
          .isNotEqualTo(Home.EACH_TRAINER);
    }
    Set<Integer> pushed =
        ops(trainer, RemoteOps.PUSH).stream().map(RemoteOps::tableId).collect(toImmutableSet());
    Set<String> sent =
        ops(trainer, RemoteOps.SEND).stream()
            .flatMap(op -> op.inputNames().stream())
            .collect(toImmutableSet());
    ProgramPlan program = plan.programs().get(0);
    for (String name : trained) {
      Optional<SparseTable> remote = program.remote(name);
      assertThat(stillUpdated.contains(name))
          .as(what + ": local update of " + name)
          .isEqualTo(remote.isEmpty() && !program.model().parameters().get(name).isSummary());
      if (remote.isPresent()) {
        assertThat(pushed).as(what + ": push of " + name).contains(remote.get().id());
      } else if (program.sendsEachStep()) {
        assertThat(sent.contains(name) || sent.contains(name + "@GRAD"))
            .as(what + ": send of " + name)
            .isTrue();
      } else if (!stillUpdated.contains(name)) {
        assertThat(ops(trainer, "elementwise_add"))
            .as(what + ": sum of " + name)
            .anyMatch(op -> op.outputNames().contains(name));
      }
    }
  }

  private static JobSpec spec(Source source, Mode mode) {
    String tables =
        mode != Mode.GEO
            ? ""
            : Embedding.findAll(Dataflow.of(source.main())).keySet().stream()
                .map(name -> "\"" + name + "\": {bounded: true}")
                .collect(joining(", "));
    return JobYaml.parse("tables: {" + tables + "}", "job.yaml").mode(mode).trainers(2).build();
  }

  private static Set<String> updated(Program program) {
    return program.allOps().flatMap(op -> op.output("ParamOut").stream()).collect(toImmutableSet());
  }

  private static List<Op> ops(Program program, String type) {
    return program.allOps().map(HotRows::asRemote).filter(op -> op.type().equals(type)).toList();
  }

  private static boolean onlyHarmlessFaults(String checks) {
    return Splitter.on("; ")
        .splitToStream(checks)
        .allMatch(check -> check.startsWith("dead-sum") || !check.contains("async"));
  }

  private static Stream<List<String>> rows(String file) throws IOException {
    return Files.readAllLines(Fixtures.shared("corpus/" + file)).stream()
        .skip(1)
        .map(Splitter.on('\t')::splitToList);
  }
}
