package scull.job.check;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableListMultimap;
import com.google.common.collect.Iterables;
import com.google.common.collect.LinkedHashMultiset;
import com.google.common.collect.Lists;
import com.google.common.collect.Multiset;
import com.google.protobuf.ByteString;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.function.UnaryOperator;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Level;
import scull.ir.testing.Fixtures;
import scull.job.Job;
import scull.job.Sources;
import scull.passes.Role;
import scull.plan.model.Source;
import scull.serialization.program.ProgramFiles;
import scull.verify.step.Report;

/** Damages sound jobs of every kind, at places that a seed picks. */
final class MutationTest {
  private static final int PLACES = Boolean.getBoolean("scull.exhaustive") ? 12 : 2;

  /** Pairs of a pattern in a text file and what replaces it. */
  private static final ImmutableListMultimap<String, String> TEXT_DAMAGE =
      ImmutableListMultimap.<String, String>builder()
          .putAll(
              "tables.pbtxt",
              "learning_rate: => learning_rate: 3",
              "Sparse(Naive|Adam)SGDRule=>StdAdaGradSGDRule",
              "beta2_decay_rate: 0.999=>beta2_decay_rate: 0.99",
              "embedx_dim: => embedx_dim: 1",
              "table_id: => table_id: 7",
              "name: \"sum\"=>name: \"sgd\"",
              "\"SparseAccessor=>\"CtrCommonAccessor")
          .putAll(
              "job.json",
              "\"combine\": \"sum\"=>\"combine\": \"first\"",
              "\"next_addresses\"=>\"previous_addresses\"")
          .putAll("trainer/trainer.pbtxt", "dense_value_name: \"=>dense_value_name: \"other")
          .putAll(
              "stage-1/trainer.pbtxt",
              "num_microbatches: \\d+=>num_microbatches: 11",
              "HeterSectionWorker=>HogwildWorker")
          .build();

  private final Multiset<String> tried = LinkedHashMultiset.create();
  private final List<String> escaped = new ArrayList<>();

  @Test
  void catchesEveryMutationOfTheProjectsModel() {
    Source ctr = Sources.read(Fixtures.project("testdata/ctr"));
    for (Kind kind : Kind.values()) {
      damage(kind.transpile(kind == Kind.HETER ? onTwoDevices(ctr) : ctr), "ctr as " + kind);
    }
    damage(
        Kind.SYNC.transpile(ctr, "tables: {id_emb: {rule: adam}, tag_emb: {rule: adam}}"),
        "ctr under rules");
    damage(
        Kind.ASYNC.transpile(ctr, "worker: downpour-lite\ntables: {id_emb: {rule: adam}}"),
        "ctr on a worker");
    assertThat(escaped).isEmpty();
    assertThat(tried).containsAll(Stream.of(Damage.values()).map(Damage::name).toList());
    assertThat(tried)
        .contains("tables.pbtxt", "job.json", "trainer/trainer.pbtxt", "stage-1/trainer.pbtxt");
  }

  @Test
  void catchesEveryMutationOfAwkwardModels() {
    for (String name :
        List.of(
            "clip_global_norm",
            "l2_decay",
            "padding_differs",
            "two_tables",
            "lr_exponential_ops",
            "sgd")) {
      Source source = Sources.read(Fixtures.shared("corpus/cases/" + name));
      for (Kind kind : List.of(Kind.ASYNC, Kind.SYNC, Kind.CLASSIC_SYNC)) {
        damage(kind.transpile(source), name + " as " + kind);
      }
    }
    for (String name : List.of("three_stage", "shared_table_two_stages", "skip")) {
      Path folder = Fixtures.shared("paddle/heter/cases/" + name);
      damage(
          Kind.HETER.transpile(
              Sources.read(
                  folder.resolve("input.main.pb"),
                  folder.resolve("input.startup.pb"),
                  Optional.empty())),
          name);
    }
    assertThat(escaped).isEmpty();
    assertThat(tried).isNotEmpty();
  }

  @Test
  void catchesALostSeed() {
    Job job =
        Kind.SYNC.transpile(
            Sources.read(Fixtures.project("testdata/ctr")), "tables: {id_emb: {seed: true}}");
    damageText(
        job,
        Map.of(),
        "job.json",
        "\"seed\": \"seeds/0.pb\"=>\"seed\": null",
        "ctr",
        new Random(0));

    assertThat(escaped).isEmpty();
    assertThat(tried).hasSize(1);
  }

  @Test
  void catchesDamageToWhatAClassicJobRunsBesideItsSteps() {
    Job job = Kind.CLASSIC_SYNC.transpile(Sources.read(Fixtures.project("testdata/ctr")));
    change(job, "trainer-1/idle.pb", "fill_constant", op -> op.with("str_value", Value.of("5")));
    change(job, "server-1/startup.pb", "slice", op -> op.with("axes", Value.ints(List.of(1))));

    assertThat(escaped).isEmpty();
  }

  @Test
  void catchesAPowerOfAdamThatIsSetTooLate() {
    Job job = Kind.ASYNC.transpile(Sources.read(Fixtures.project("testdata/ctr")));
    Program main = job.roles().get(0).main();
    List<Op> ops = main.root().ops();
    int setter = Iterables.indexOf(ops, op -> op.output("Out").contains("id_emb_beta2_pow_acc_0"));
    List<Op> late = Damage.MOVE_PAST_READER.apply(ops, setter).orElseThrow();
    judge("late", "power", job.files(), Map.of("trainer/main.pb", main.withRootOps(late)));

    assertThat(escaped).isEmpty();
  }

  private void change(Job job, String file, String type, UnaryOperator<Op> edit) {
    Program program = ProgramFiles.fromBytes(job.files().get(file).toByteArray(), file);
    List<Op> ops =
        Lists.transform(program.root().ops(), op -> op.type().equals(type) ? edit.apply(op) : op);
    judge(type, file, job.files(), Map.of(file, withOps(program, program.root(), ops)));
  }

  @Test
  void acceptsAnOrderThatMeansTheSame() {
    Job job = Kind.ASYNC.transpile(Sources.read(Fixtures.project("testdata/ctr")));
    Program main = job.roles().get(0).main();
    Dataflow flow = Dataflow.of(main);
    int swaps = 0;
    for (int index = 1; index < flow.size(); index++) {
      int earlier = index - 1;
      if (flow.dependencies(index).stream().noneMatch(dependency -> dependency.op() == earlier)) {
        List<Op> ops = new ArrayList<>(main.root().ops());
        Collections.swap(ops, earlier, index);
        assertThat(
                Checker.job(
                        job.files(),
                        Map.of("trainer/main.pb", main.withRoot(main.root().withOps(ops))))
                    .diagnostics())
            .isEmpty();
        swaps++;
      }
    }
    assertThat(swaps).isGreaterThan(10);
  }

  private static Source onTwoDevices(Source source) {
    List<Op> ops =
        Lists.transform(
            source.main().root().ops(),
            op ->
                op.role() == OpRole.LOSS || op.type().equals("mul")
                    ? op.with(Op.DEVICE, Value.of("gpu"))
                    : op);
    return Source.of(source.main().withRoot(source.main().root().withOps(ops)), source.startup());
  }

  private void damage(Job job, String what) {
    Kind.assertEqual(job, what);
    Map<String, Program> programs = new HashMap<>();
    job.files()
        .forEach(
            (file, bytes) -> {
              if (file.endsWith(".pb")) {
                programs.put(file, ProgramFiles.fromBytes(bytes.toByteArray(), file));
              }
            });
    Random random = new Random(what.hashCode());
    for (Damage damage : Damage.values()) {
      List<Runnable> mutations = new ArrayList<>();
      for (Role role : job.roles()) {
        String file = role.name() + "/main.pb";
        for (Block block : role.main().blocks()) {
          for (int index = 0; index < block.ops().size(); index++) {
            String place =
                what + ", " + file + ", op " + index + " (" + block.ops().get(index).type() + ")";
            damage
                .apply(block.ops(), index)
                .ifPresent(
                    ops ->
                        mutations.add(
                            () ->
                                judge(
                                    damage.name(),
                                    place,
                                    job.files(),
                                    with(programs, file, withOps(role.main(), block, ops)))));
          }
        }
      }
      Collections.shuffle(mutations, random);
      mutations.stream().limit(PLACES).forEach(Runnable::run);
    }
    TEXT_DAMAGE.forEach((file, edit) -> damageText(job, programs, file, edit, what, random));
  }

  private void damageText(
      Job job,
      Map<String, Program> programs,
      String file,
      String edit,
      String what,
      Random random) {
    List<String> parts = Splitter.on("=>").splitToList(edit);
    String text = job.files().getOrDefault(file, ByteString.EMPTY).toStringUtf8();
    boolean isRead =
        !file.startsWith("trainer/")
            || job.files().get("job.json").toStringUtf8().contains("\"native_loop\": true");
    List<MatchResult> places =
        new ArrayList<>(Pattern.compile(parts.get(0)).matcher(text).results().toList());
    Collections.shuffle(places, random);
    for (MatchResult place : Iterables.limit(places, isRead ? PLACES : 0)) {
      String changed =
          text.substring(0, place.start()) + parts.get(1) + text.substring(place.end());
      judge(
          file,
          what + ", " + edit + " at " + place.start(),
          with(job.files(), file, ByteString.copyFromUtf8(changed)),
          programs);
    }
  }

  /** A mutation is caught if an error names an op, a table or a file of the job. */
  private void judge(
      String damage, String place, Map<String, ByteString> files, Map<String, Program> programs) {
    tried.add(damage);
    Report report = Checker.job(files, programs);
    boolean named =
        report.diagnostics().stream()
            .anyMatch(
                found ->
                    found.level() == Level.ERROR && found.location().matches(".*\\.(pb|json).*"));
    if (report.passes() || !named) {
      escaped.add(damage + " of " + place + "\n");
    }
  }

  @AfterEach
  void printCounts() {
    if (Boolean.getBoolean("scull.exhaustive")) {
      System.out.println(tried.size() + " mutations: " + tried);
    }
  }

  private static Program withOps(Program program, Block block, List<Op> ops) {
    List<Block> blocks = new ArrayList<>(program.blocks());
    blocks.set(block.index(), block.withOps(ops));
    return program.withBlocks(blocks);
  }

  private static <T> Map<String, T> with(Map<String, T> all, String file, T content) {
    Map<String, T> changed = new HashMap<>(all);
    changed.put(file, content);
    return changed;
  }
}
