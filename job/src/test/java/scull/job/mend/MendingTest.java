package scull.job.mend;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Lists;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scull.api.Scull;
import scull.api.Transpilation;
import scull.ir.Block;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Residue;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.op.OverTrainers;
import scull.ir.testing.Fixtures;
import scull.ir.testing.Sketch;
import scull.job.manifest.JobManifest;
import scull.job.manifest.StoredJob;
import scull.job.manifest.VerdictEntry;
import scull.passes.RolePass;
import scull.plan.Verdict;
import scull.plan.spec.Mode;

/** A job of today, dressed as one of version 1 with a fault, must come back as it was. */
final class MendingTest {
  private static final Path CTR = Fixtures.project("testdata/ctr");
  private static final String ADAM = "id_emb: {rule: adam}, tag_emb: {rule: adam}";

  @TempDir private Path folder;

  @ParameterizedTest
  @ValueSource(
      strings = {
        "mode: sync, trainers: 3, servers: 1, dense_tables: per-parameter, tables: {" + ADAM + "}",
        "mode: half-async, max_lead: 7, tables: {id_emb: {placement: trainer}, tag_emb: {rule: sgd, shards: 6, seed: false}}",
        "threads: 3, worker: {type: downpour-lite, skip_ops: [print]}, tables: {id_emb: {rule: adagrad, learning_rate: 0.25}, tag_emb: {rule: adam, bounded: false}}",
        "worker: {type: downpour-sgd}, tables: {id_emb: {rule: sgd, entry: {count_filter: 4}}, tag_emb: {rule: adam, eviction: {after_unseen_epochs: 2, below_score: 0.3, decay: 0.9}}}",
        "tables: {id_emb: {rule: sgd, entry: {probability: 0.3}, embedx_threshold: 7}, tag_emb: {rule: adam, embedx_threshold: 2, eviction: {below_score: 0.7}}}",
        "tables: {id_emb: {rule: sgd, entry: {show: label, click: label}}, tag_emb: {rule: sgd}}, passes: {pool-rows: false}",
        "mode: geo, k_steps: 9, trainers: 2, tables: {id_emb: {placement: server, rule: adam}}",
        "heter: {auto_place: true, microbatches: 3, replicas: 2, heter_worker_device_guard: cpu}, tables: {"
            + ADAM
            + "}",
        "heter: {default_device: gpu}, tables: {" + ADAM + "}",
        "runtime: classic, mode: sync, trainers: 2, classic: {dispatch: hash, min_block_size: 16}, tables: {id_emb: {placement: trainer}}",
      })
  void everySettingIsKept(String settings) throws IOException {
    assertComesBack(Scull.model(CTR).configText("{" + settings + "}"));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "{type: piecewise, boundaries: [2, 5], values: [0.5, 0.25, 0.125]}",
        "{type: exponential, gamma: 0.9}",
        "{type: natural-exp, gamma: 0.1, learning_rate: 0.3}",
        "{type: inverse-time, gamma: 0.2}",
        "{type: noam, d_model: 4, warmup_steps: 30}",
        "{type: warmup, warmup_steps: 3, start_lr: 0.01, end_lr: 0.1}",
        "{type: warmup, warmup_steps: 4, start_lr: 0, end_lr: 0.5, after: {type: cosine, T_max: 70, eta_min: 0.125}}",
      })
  void everyScheduleIsKept(String schedule) throws IOException {
    for (String runtime :
        List.of("tables: {id_emb: {rule: sgd}, tag_emb: {rule: adam}}", "runtime: classic")) {
      assertComesBack(Scull.model(CTR).configText("{" + runtime + ", schedule: " + schedule + "}"));
    }
  }

  @Test
  void whatTheKeepListNamedIsStillComputed() throws IOException {
    Program main = Scull.read(CTR.resolve("main.pb"));
    Program startup = Scull.read(CTR.resolve("startup.pb"));
    assertComesBack(
        Scull.model(withSpare(main, 0), startup)
            .configText("{keep: [spare], tables: {" + ADAM + "}}"));
    assertThat(Scull.read(folder.resolve("trainer/main.pb")).allOps())
        .anyMatch(op -> op.outputNames().contains("spare"));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "mode: async",
        "mode: sync",
        "mode: geo",
        "heter: {auto_place: true}",
        "runtime: classic"
      })
  void whatACustomPassDidIsKept(String settings) throws IOException {
    RolePass pass =
        role ->
            role.withMain(
                withSpare(role.main(), role.name().equals("stage-1") ? 1 : 0)
                    .mapOps(
                        op ->
                            List.of(
                                op.type().equals("relu")
                                    ? op.with("op_namescope", Value.of("/marked/"))
                                    : op)));
    String tables = settings.contains("geo") ? "" : ", tables: {" + ADAM + "}";
    assertComesBack(Scull.model(CTR).configText("{" + settings + tables + "}").rolePass(pass));
  }

  @Test
  void anEditThatCannotBeKeptIsNamed() throws IOException {
    store(Scull.model(CTR).configText("{tables: {" + ADAM + "}}"), true);
    Path trainer = folder.resolve("trainer/main.pb");
    Scull.write(
        Scull.read(trainer)
            .mapOps(
                op ->
                    List.of(
                        op.type().equals("reduce_mean")
                            ? op.with("keep_dim", Value.of(true))
                            : op)),
        trainer);
    assertThat(Scull.check(folder))
        .anyMatch(
            found -> found.code().equals("edits-lost") && found.message().contains("reduce_mean"));
  }

  @Test
  void aJobWithNoFaultKeepsItsProgramsAndSoItsDamage() throws IOException {
    store(Scull.model(CTR).configText("{tables: {" + ADAM + "}}"), false);
    Mending mending = Mending.of(StoredJob.read(folder));
    assertThat(mending.diagnostics()).isEmpty();
    assertThat(mending.job().replaced()).containsOnlyKeys("job.json");
    Path trainer = folder.resolve("trainer/main.pb");
    Scull.write(
        Scull.read(trainer)
            .mapOps(
                op ->
                    List.of(
                        op.type().equals("reduce_mean")
                            ? op.with("keep_dim", Value.of(true))
                            : op)),
        trainer);
    assertThatThrownBy(() -> Scull.check(folder)).hasMessageContaining("error[check-");
  }

  @Test
  void theOlderAdamOnSlicesIsReplacedAndNotTakenForACustomEdit() throws IOException {
    String settings = "{runtime: classic, mode: sync, classic: {min_block_size: 16}}";
    Program main = Scull.read(CTR.resolve("main.pb"));
    Program startup = Scull.read(CTR.resolve("startup.pb"));
    Program older =
        new Program(main.blocks(), OptionalLong.of(1_008_005), ImmutableList.of(), Residue.NONE)
            .mapOps(
                op ->
                    List.of(
                        new Op(
                            op.type(),
                            op.inputs(),
                            op.outputs(),
                            op.attributes().stream()
                                .filter(each -> !each.name().equals("multi_precision"))
                                .collect(toImmutableList()),
                            op.isTarget(),
                            op.residue())));
    store(Scull.model(older, startup).configText(settings), false);
    Scull.write(main, folder.resolve("input/main.pb"));

    assertThat(Mending.of(StoredJob.read(folder)).diagnostics())
        .extracting(Diagnostic::code)
        .containsExactly("mended-job");
  }

  @Test
  void aJobThatDoesNotCombineItsSumsIsMended() throws IOException {
    Sketch model =
        Sketch.of(
            Sketch.training(
                "is_sparse: true", "s = reduce_sum(X: y)\nloss = sqrt(X: s)", Sketch.SGD));
    store(
        Scull.model(model.main(), model.startup())
            .configText("{mode: sync, trainers: 2, tables: {emb: {rule: sgd}}}"),
        false);
    Path trainer = folder.resolve("trainer/main.pb");
    Scull.write(
        Scull.read(trainer).mapOps(op -> OverTrainers.of(op).isPresent() ? List.of() : List.of(op)),
        trainer);

    assertThat(Mending.of(StoredJob.read(folder)).job().program("trainer/main.pb").allOps())
        .anyMatch(op -> OverTrainers.of(op).isPresent());
  }

  @Test
  void aDifferenceThatWasMissedIsTold() throws IOException {
    store(Scull.model(CTR).configText("{tables: {" + ADAM + "}}"), false);
    edit(
        text ->
            text.replace("\"approximate\"", "\"exact\"")
                .replaceAll("\"differences\": \\[.*\\]", "\"differences\": []"));
    Mending mending = Mending.of(StoredJob.read(folder));
    assertThat(mending.diagnostics())
        .singleElement()
        .matches(
            found -> found.code().equals("verdict-changed") && found.message().contains("id_emb"));
    assertThat(mending.job().manifest().common().verdicts())
        .filteredOn(verdict -> verdict.fidelity() == Verdict.Fidelity.APPROXIMATE)
        .hasSize(2);
  }

  @Test
  void aJobThatCannotBeMadeAnewSaysSoAndAGeoJobIsRefused() throws IOException {
    store(Scull.model(CTR).configText("{tables: {" + ADAM + "}}"), true);
    Files.delete(folder.resolve("input/startup.pb"));
    assertThat(Mending.of(StoredJob.read(folder)).diagnostics())
        .extracting(Diagnostic::code)
        .containsExactly("unmended-job");
    store(Scull.model(CTR).mode(Mode.GEO), false);
    Files.delete(folder.resolve("input/startup.pb"));
    assertThatThrownBy(() -> Mending.of(StoredJob.read(folder)))
        .hasMessageContaining("error[unmended-job]");
  }

  private void assertComesBack(Transpilation model) throws IOException {
    StoredJob original = store(model, true);
    Mending mending = Mending.of(StoredJob.read(folder));
    assertThat(mending.diagnostics()).extracting(Diagnostic::code).containsExactly("mended-job");
    JobManifest mended = mending.job().manifest();
    for (String file : mended.common().files()) {
      if (file.endsWith(".pb")) {
        Program again = mending.job().program(file);
        assertThat(again.allOps().toList())
            .as(file)
            .isEqualTo(original.program(file).allOps().toList());
      } else if (file.endsWith(".pbtxt")) {
        assertThat(mending.job().text(file)).isEqualTo(original.text(file));
      }
    }
    assertThat(mended.with(original.manifest().common()))
        .usingRecursiveComparison()
        .ignoringFieldsMatchingRegexes(".*(forward|backward|persistable)")
        .isEqualTo(original.manifest());
    assertThat(mended.common().withVerdicts(List.of()))
        .isEqualTo(original.manifest().common().withVerdicts(List.of()));
    assertThat(mended.common().verdicts())
        .map(VerdictEntry::differences)
        .isEqualTo(
            Lists.transform(original.manifest().common().verdicts(), VerdictEntry::differences));
  }

  /** The fault is that the mean loss was taken for a sum. */
  @CanIgnoreReturnValue
  private StoredJob store(Transpilation model, boolean withFault) throws IOException {
    model.transpile().write(folder);
    StoredJob original = StoredJob.read(folder);
    edit(
        text ->
            text.replace("\"format_version\": 2", "\"format_version\": 1")
                .replace("\"loss_sums\": false", "\"loss_sums\": " + withFault));
    return original;
  }

  private void edit(UnaryOperator<String> change) throws IOException {
    Path manifest = folder.resolve("job.json");
    Files.writeString(manifest, change.apply(Files.readString(manifest)));
  }

  private static Program withSpare(Program program, int index) {
    List<Block> blocks = new ArrayList<>(program.blocks());
    Block block = blocks.get(index);
    List<Op> ops = new ArrayList<>(block.ops());
    ops.add(
        0,
        Op.of("fill_constant")
            .withOutput("Out", "spare")
            .with("shape", Value.longs(List.of(1L)))
            .with("dtype", Value.of(DataType.FLOAT32.code()))
            .with("value", Value.of(1f)));
    List<Var> vars = new ArrayList<>(block.vars());
    vars.add(Var.of("spare", TensorType.of(DataType.FLOAT32, 1)));
    blocks.set(index, block.withVars(vars).withOps(ops));
    return program.withBlocks(blocks);
  }
}
