package scull.plan.yaml;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.diagnostic.UsageException;
import scull.plan.facts.RuleKind;
import scull.plan.spec.CommunicatorFlag;
import scull.plan.spec.Entry;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.plan.spec.TableSpec;
import scull.plan.spec.TableSpec.Placement;
import scull.plan.spec.WorkerSpec;
import scull.train.Schedule;

class JobYamlTest {
  private static final String FULL =
      """
      version: 1
      mode: geo
      runtime: tables
      servers: 3
      trainers: 4
      threads: 5
      k_steps: 6
      max_lead: 7
      feeds: [1, 02, 1e3, true, 点击]
      loss: mean_0.tmp_0
      keep: auc, 1.50
      strict: true
      dense_tables: per-parameter
      tables:
        emb:
          placement: server
          bounded: true
          width: 8
          seed: false
          accessor: CtrCommonAccessor
          rule: StdAdaGradSGDRule
          learning_rate: 1e-3
          shards: 10
          embedx_threshold: 0
          eviction: {after_unseen_epochs: 2}
          entry: {show: shows, click: clicks}
      communicator:
        send_queue_size: 9
        communicator_is_sgd_optimizer: false
      """;

  @TempDir Path folder;

  private static JobSpec parse(String text) {
    return JobYaml.parse(text, "job.yaml").build();
  }

  private static Schedule schedule(String text) {
    return parse("schedule: {" + text + "}").schedules().get(JobSpec.ONLY_RATE);
  }

  @Test
  void readsEveryKey() {
    JobSpec spec = parse(FULL);
    assertThat(spec.mode()).isEqualTo(Mode.GEO);
    assertThat(
            List.of(spec.servers(), spec.trainers(), spec.threads(), spec.kSteps(), spec.maxLead()))
        .containsExactly(3, 4, 5, 6, 7);
    assertThat(spec.feeds()).containsExactly("1", "02", "1e3", "true", "点击");
    assertThat(spec.loss()).contains("mean_0.tmp_0");
    assertThat(spec.keep()).containsExactly("auc", "1.50");
    assertThat(spec.strict()).isTrue();
    assertThat(spec.denseTablePerParameter()).isTrue();
    assertThat(spec.table("emb"))
        .isEqualTo(
            new TableSpec(
                Optional.of(Placement.SERVER),
                Optional.of(true),
                OptionalInt.of(8),
                Optional.of(false),
                Optional.of(TableSpec.Accessor.CTR),
                Optional.of(RuleKind.ADAGRAD),
                OptionalDouble.of(0.001),
                OptionalInt.of(10),
                OptionalInt.of(0),
                Optional.of(new TableSpec.Eviction(OptionalInt.of(2), 0, 1)),
                Optional.of(new Entry.ShowClick("shows", "clicks"))));
    assertThat(spec.communicator())
        .isEqualTo(
            Map.of(CommunicatorFlag.SEND_QUEUE_SIZE, 9, CommunicatorFlag.IS_SGD_OPTIMIZER, 0));
  }

  @Test
  void recordsTheLineOfEachKey() {
    JobSpec spec = parse(FULL);
    assertThat(spec.location("feeds")).isEqualTo("job.yaml:9");
    assertThat(spec.location("tables", "emb")).isEqualTo("job.yaml:15");
    assertThat(spec.location("tables", "emb", "width")).isEqualTo("job.yaml:18");
    assertThat(spec.location("communicator", "communicator_send_queue_size"))
        .isEqualTo("job.yaml:28");
    assertThat(parse("a_sync_configs:\n  k_steps: 4").location("k_steps")).isEqualTo("job.yaml:2");
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "\n", "# nothing\n", "---\n", "{}", "\uFEFF"})
  void anEmptyFileIsTheDefaults(String text) {
    assertThat(parse(text)).isEqualTo(JobSpec.builder().build());
  }

  @ParameterizedTest
  @ValueSource(strings = {"UTF-8", "UTF-16LE", "UTF-16BE", "UTF-32LE"})
  void readsWhatWindowsSaves(String charset) throws IOException {
    Path file = folder.resolve("job.yaml");
    Files.writeString(file, "\uFEFF" + FULL.replace("\n", "\r\n"), Charset.forName(charset));
    assertThat(JobYaml.read(file).build()).isEqualTo(parse(FULL));
  }

  @Test
  void quotesChangeNothing() {
    String quoted = FULL.replaceAll("(?m): ([\\w.-]+)$", ": \"$1\"");
    assertThat(quoted).contains("\"1e-3\"", "\"true\"", "\"3\"");
    assertThat(parse(quoted)).isEqualTo(parse(FULL));
  }

  @ParameterizedTest
  @ValueSource(strings = {"1000", "1_000", "1e3", "1000.0", "+1000", "' 1000 '"})
  void readsWholeNumbersInAnySpelling(String text) {
    assertThat(parse("k_steps: " + text).kSteps()).isEqualTo(1000);
  }

  @Test
  void followsAnchorsAndMergeKeys() {
    StringBuilder text = new StringBuilder("tables:\n  first: &usual {rule: adam, shards: 4}\n");
    for (int i = 0; i < 100; i++) {
      text.append("  t").append(i).append(": {shards: 5, <<: *usual}\n");
    }
    JobSpec spec = parse(text + "  same: *usual");
    assertThat(spec.table("t99").rule()).contains(RuleKind.ADAM);
    assertThat(spec.table("t99").shards()).hasValue(5);
    assertThat(spec.table("same")).isEqualTo(spec.table("first"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          a_sync: false                                | SYNC       | 100
          a_sync: False, k_steps: 0                    | SYNC       | 100
          a_sync: true                                 | ASYNC      | 100
          k_steps: 0                                   | ASYNC      | 100
          k_steps: 4                                   | GEO        | 4
          a_sync: true, a_sync_configs: {k_steps: 4}   | GEO        | 4
          mode: geo                                    | GEO        | 100
          mode: geo, a_sync: yes, k_steps: 4           | GEO        | 4
          mode: sync, k_steps: 0                       | SYNC       | 100
          mode: half_async, is_fl_ps_mode: false       | HALF_ASYNC | 100
          """)
  void choosesTheModeAsFleetDoes(String keys, Mode mode, int steps) {
    JobSpec spec = parse("{" + keys + "}");
    assertThat(spec.mode()).isEqualTo(mode);
    assertThat(spec.kSteps()).isEqualTo(steps);
  }

  @Test
  void fleetsListsPlaceTables() {
    JobSpec spec = parse("local_sparse: [a]\nremote_sparse: b\ntables:\n  b: {width: 4}\n  c:");
    assertThat(spec.table("a").placement()).contains(Placement.TRAINER);
    assertThat(spec.table("b").placement()).contains(Placement.SERVER);
    assertThat(spec.table("b").width()).hasValue(4);
    assertThat(spec.tables()).containsEntry("c", TableSpec.DEFAULTS);
    assertThat(spec.location("tables", "a")).isEqualTo("job.yaml:1");
    assertThat(spec.location("tables", "b")).isEqualTo("job.yaml:4");
  }

  @Test
  void readsEntries() {
    JobSpec spec = parse("tables: {a: {entry: {probability: .5}}, b: {entry: {count_filter: 3}}}");
    assertThat(spec.table("a").entry()).contains(new Entry.Probability(0.5));
    assertThat(spec.table("b").entry()).contains(new Entry.CountFilter(3));
  }

  @Test
  void readsSchedules() {
    OptionalDouble none = OptionalDouble.empty();
    assertThat(schedule("type: piecewise, boundaries: [3, 6], values: [1, 0.5, 1e-1]"))
        .isEqualTo(
            new Schedule.Piecewise(ImmutableList.of(3L, 6L), ImmutableList.of(1.0, 0.5, 0.1)));
    assertThat(schedule("type: ExponentialDecay, learning_rate: 0.5, gamma: 0.9"))
        .isEqualTo(new Schedule.Exponential(OptionalDouble.of(0.5), 0.9));
    assertThat(schedule("type: natural_exp, gamma: 2")).isEqualTo(new Schedule.NaturalExp(none, 2));
    assertThat(schedule("type: inverse-time, gamma: 2"))
        .isEqualTo(new Schedule.InverseTime(none, 2));
    assertThat(schedule("type: noam, d_model: 64, warmup_steps: 5"))
        .isEqualTo(new Schedule.Noam(1, 64, 5));
    assertThat(parse("schedules: {rate: {type: cosine, T_max: 9, eta_min: 0.1}}").schedules())
        .isEqualTo(Map.of("rate", new Schedule.Cosine(none, 9, 0.1)));
  }

  @Test
  void readsWhatFollowsAWarmup() {
    String warmup = "type: warm-up, warmup_steps: 4, start_lr: 0, end_lr: 0.5";
    Schedule cosine = new Schedule.Cosine(OptionalDouble.empty(), 9, 0);
    Schedule constant = new Schedule.Exponential(OptionalDouble.of(0.2), 1);
    assertThat(schedule(warmup + ", after: {type: cosine, T_max: 9}"))
        .isEqualTo(new Schedule.Warmup(4, 0, 0.5, Optional.of(cosine)));
    assertThat(schedule(warmup + ", learning_rate: 0.2"))
        .isEqualTo(new Schedule.Warmup(4, 0, 0.5, Optional.of(constant)));
    assertThat(schedule(warmup + ", learning_rate: 0.5"))
        .isEqualTo(schedule(warmup))
        .isEqualTo(new Schedule.Warmup(4, 0, 0.5, Optional.empty()));
  }

  @Test
  void readsWorkers() {
    assertThat(parse("worker: DownpourLite").worker()).contains(WorkerSpec.defaultFor(Mode.ASYNC));
    assertThat(
            parse("worker: {type: downpour-sgd, cvm: keep, conditional_pushes: {0: 2}}").worker())
        .contains(
            new WorkerSpec.DownpourSgd(
                WorkerSpec.Loop.DEFAULTS, Optional.of(WorkerSpec.Cvm.KEEP), ImmutableMap.of(0, 2)));
    assertThat(parse("worker: {type: heter-section, stage_trainers: [1, 2], stage: 1}").worker())
        .contains(
            new WorkerSpec.HeterSection(new WorkerSpec.Pipeline(1, 1, 2), ImmutableList.of(1, 2)));
  }

  @Test
  void refusesWhatItCannotOpen() throws IOException {
    Path binary = Files.write(folder.resolve("binary"), new byte[] {'a', (byte) 0xC3, '('});
    Path nul = Files.writeString(folder.resolve("nul"), "a\0", UTF_8);
    Map.of(
            folder.resolve("absent"),
            "no such file",
            folder,
            "cannot read",
            binary,
            "UTF-8",
            nul,
            "as YAML")
        .forEach(
            (path, message) ->
                assertThatThrownBy(() -> JobYaml.read(path))
                    .isInstanceOf(UsageException.class)
                    .hasMessageContaining(message));
  }
}
