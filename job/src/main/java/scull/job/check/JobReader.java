package scull.job.check;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import com.google.common.primitives.Doubles;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import scull.job.json.Fields;
import scull.job.manifest.Version1;
import scull.plan.facts.RuleKind;
import scull.plan.spec.Mode;
import scull.serialization.tables.DescribedTables;
import scull.serialization.trainer.DescribedTrainer;
import scull.verify.classic.ClassicJob;
import scull.verify.step.Formula;
import scull.verify.step.Programs;
import scull.verify.step.Promises;
import scull.verify.tables.TablesJob;

/** Turns a job's files into what the checker judges. It consults no plan. */
record JobReader(JobFiles files, Fields manifest) {

  TablesJob tables() {
    Fields coordination = manifest.object("coordination");
    Map<Long, Long> mail = new LinkedHashMap<>();
    coordination
        .integers("mailboxes")
        .forEach(id -> mail.put(id, coordination.integer("mailbox_size")));
    coordination
        .integers("outboxes")
        .forEach(id -> mail.put(id, coordination.integer("outbox_size")));
    return new TablesJob(
        mode(),
        manifest.index("servers"),
        manifest.index("trainers"),
        DescribedTables.parse(files.text("tables.pbtxt"), "tables.pbtxt"),
        manifest.objects("sparse_tables").stream().map(this::sparse).toList(),
        manifest.objects("dense_tables").stream()
            .map(
                table ->
                    new TablesJob.Dense(
                        table.integer("id"),
                        table.text("rule"),
                        table.integer("size"),
                        table.texts("parameters")))
            .toList(),
        mail,
        coordination.has("barrier")
            ? Optional.of(coordination.integer("barrier"))
            : Optional.empty(),
        some(manifest, "roles", 1).stream().map(this::training).toList());
  }

  private TablesJob.Sparse sparse(Fields table) {
    return new TablesJob.Sparse(
        table.integer("id"),
        table.text("name"),
        table.integer("width"),
        table.integer("shards"),
        Version1.holding(table.object("rule").text("name")),
        RuleKind.labelled(table.object("rule").text("name")),
        table.optionalText("seed").map(path -> Map.entry(path, files.program(path))));
  }

  private TablesJob.Training training(Fields role) {
    Fields stated = role.object("schedules");
    Map<String, Optional<Formula>> schedules =
        Maps.toMap(stated.keys(), rate -> Optional.of(formula(stated.object(rate))));
    return new TablesJob.Training(
        files.programs(role.text("input")),
        promises(role, schedules),
        files.programs(role.text("folder")),
        manifest.has("heter")
            ? some(manifest.object("heter"), "stages", 2).stream()
                .map(stage -> role(stage, Optional.of(stage(stage))))
                .toList()
            : List.of(role(role, Optional.empty())));
  }

  private TablesJob.Role role(Fields role, Optional<TablesJob.Stage> stage) {
    String folder = role.text("folder");
    String description = folder + "/trainer.pbtxt";
    Fields bindings = role.object("bindings");
    return new TablesJob.Role(
        folder,
        files.programs(folder),
        role.byKey(
            "recv_contexts", context -> context.integer("table"), context -> context.texts("into")),
        role.byKey(
            "send_contexts",
            context -> context.integer("table"),
            context -> context.texts("tensors")),
        variables(bindings),
        bindings.byKey("markers", marker -> marker.text("ids"), marker -> marker.integer("table")),
        stage.isPresent()
            ? Map.of()
            : role.byKey(
                "exchanges",
                exchange -> exchange.text("name"),
                exchange -> exchange.text("combine")),
        stage.isPresent() || manifest.flag("native_loop")
            ? Optional.of(DescribedTrainer.parse(files.text(description), description))
            : Optional.empty(),
        stage);
  }

  private static TablesJob.Stage stage(Fields stage) {
    return new TablesJob.Stage(
        stage.text("runs_on").startsWith("cpu"),
        stage.index("replicas"),
        stage.objects("binding_sites").stream()
            .map(
                site ->
                    new TablesJob.BindingSite(
                        site.index("block"),
                        site.index("op"),
                        site.text("attribute"),
                        site.text("value")))
            .toList());
  }

  private static Formula formula(Fields schedule) {
    return new Formula(
        schedule.text("class"),
        ImmutableMap.copyOf(Maps.transformValues(schedule.values(), JobReader::numbers)),
        schedule.values().get("learning_rate") instanceof Map
            ? Optional.of(formula(schedule.object("learning_rate")))
            : Optional.empty());
  }

  /** A number, or the numbers of a list. JSON has infinity only as text. */
  private static List<Double> numbers(Object value) {
    List<?> items = value instanceof List<?> list ? list : List.of(value);
    return items.stream()
        .map(item -> Doubles.tryParse(item.toString()))
        .filter(Objects::nonNull)
        .toList();
  }

  /** By purpose, the variables that the launcher sets or reads. */
  private static Map<String, String> variables(Fields bindings) {
    return Maps.toMap(
        Maps.filterValues(bindings.values(), String.class::isInstance).keySet(), bindings::text);
  }

  ClassicJob classic() {
    Map<String, Optional<Formula>> schedules =
        Maps.toMap(manifest.texts("scheduled_rates"), rate -> Optional.empty());
    Set<String> listed = Set.copyOf(manifest.texts("files"));
    List<ClassicJob.TrainerFiles> trainers = new ArrayList<>();
    List<Programs> servers = new ArrayList<>();
    for (Fields role : some(manifest, "roles", 2)) {
      String folder = role.text("folder");
      if (role.text("kind").equals("server")) {
        servers.add(files.programs(folder));
        continue;
      }
      List<String> others =
          Stream.of("idle.pb", "exchange.pb", "communicator.pb")
              .filter(name -> listed.contains(folder + "/" + name))
              .toList();
      trainers.add(
          new ClassicJob.TrainerFiles(
              folder,
              files.programs(folder),
              Maps.toMap(others, name -> files.program(folder + "/" + name))));
    }
    List<String> endpoints = manifest.object("bindings").texts("endpoints");
    if (trainers.size() != manifest.index("trainers")
        || servers.size() != manifest.index("servers")
        || endpoints.size() != servers.size()) {
      throw manifest.wrong("roles", "a list of every trainer and server");
    }
    return new ClassicJob(
        mode(),
        files.programs("lowered"),
        files.programs("input").names(),
        promises(manifest, schedules),
        trainers,
        servers,
        endpoints,
        manifest.objects("stored").stream().map(JobReader::stored).toList(),
        Set.copyOf(manifest.texts("remote_tables")),
        variables(manifest.object("bindings")));
  }

  private static ClassicJob.Stored stored(Fields stored) {
    return new ClassicJob.Stored(
        stored.text("name"),
        stored.flag("parameter"),
        stored.flag("sliced"),
        stored.objects("pieces").stream()
            .map(
                piece ->
                    new ClassicJob.Piece(
                        piece.index("server"),
                        piece.text("name"),
                        piece.integer("first_row"),
                        piece.integers("shape")))
            .toList());
  }

  private Promises promises(Fields program, Map<String, Optional<Formula>> schedules) {
    return new Promises(
        program.optionalText("loss"),
        program.flag("loss_sums"),
        program.objects("feeds").stream().map(feed -> feed.text("name")).collect(toImmutableSet()),
        program.objects("scored").stream()
            .flatMap(pair -> Stream.of(pair.text("prediction"), pair.text("label")))
            .toList(),
        schedules,
        manifest.byKey(
            "verdicts",
            verdict -> verdict.text("parameter"),
            verdict -> verdict.texts("differences").stream().map(Version1::deviation).toList()));
  }

  private Mode mode() {
    return Stream.of(Mode.values())
        .filter(mode -> mode.label().equals(manifest.text("mode").replace('_', '-')))
        .findFirst()
        .orElseThrow(() -> manifest.wrong("mode", "a mode"));
  }

  private static List<Fields> some(Fields owner, String key, int least) {
    if (owner.objects(key).size() < least) {
      throw owner.wrong(key, "a list of at least " + least);
    }
    return owner.objects(key);
  }
}
