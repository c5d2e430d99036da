package scull.plan;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Maps;
import com.google.common.collect.MultimapBuilder;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import scull.ir.TensorType;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.plan.model.BatchUse;
import scull.plan.model.Embedding;
import scull.plan.model.Model;
import scull.plan.model.Parameter;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.train.Schedule;

/** Makes the {@link Plan} of a job from its programs and its specification. */
public final class Planner {
  static final DiagnosticType CONFLICT =
      DiagnosticType.error(
          "parameter-conflict",
          "parameter \"%s\" is %s in one program and %s in another",
          "programs share parameters by name: give it one shape, or two names");
  static final DiagnosticType GEO_PROGRAMS =
      DiagnosticType.error(
          "geo-programs",
          "a geo job takes one program, since each trainer keeps one copy of the weights",
          "use async, half-async or sync mode");

  static final DiagnosticType STALENESS =
      DiagnosticType.notice(
          "staleness",
          "in %s mode %s",
          "a verdict says whether each gradient is applied as written; only sync mode also equals local training");

  private Planner() {}

  /** Reports every finding, and throws if one is an error. */
  public static Plan plan(List<Source> sources, JobSpec spec, Diagnostics diagnostics) {
    List<Model> models =
        sources.stream().map(source -> Model.of(source, spec, diagnostics)).toList();
    if (models.size() > 1 && spec.mode() == Mode.GEO) {
      diagnostics.report(GEO_PROGRAMS.with());
    }
    Map<String, TensorType> parameters = sharedParameters(models, diagnostics);
    SpecAgainstModel.check(spec, models, diagnostics);
    List<ImmutableMap<String, Schedule>> schedules = RateSchedules.bind(spec, models, diagnostics);
    diagnostics.throwIfErrors();

    Names names =
        Names.avoiding(
            sources.stream().flatMap(source -> Stream.of(source.main(), source.startup())));
    Findings findings = new Findings(diagnostics);
    Map<String, TablePlanner.Placed> placed = placeTables(models, schedules, spec, names, findings);
    ImmutableList<SparseTable> sparse =
        placed.values().stream().map(TablePlanner.Placed::table).collect(toImmutableList());
    ImmutableList<DenseTable> dense =
        DenseLayout.of(
            models,
            Maps.filterKeys(parameters, name -> !placed.containsKey(name)),
            sparse.size(),
            spec,
            findings);

    ImmutableList<ProgramPlan> programs =
        IntStream.range(0, models.size())
            .mapToObj(
                index ->
                    forProgram(
                        index, models.get(index), spec, names, placed, dense, schedules.get(index)))
            .collect(toImmutableList());
    programs.forEach(findings::addWholeModel);

    Plan plan =
        new Plan(
            spec,
            names,
            programs,
            sparse,
            dense,
            findings.verdicts(parameters.keySet(), sparse, dense, spec.strict()));
    reportStaleness(plan, diagnostics);
    findings.reportPerTrainerState(plan);
    diagnostics.throwIfErrors();
    return plan;
  }

  /** The embedding tables that servers hold, by name. */
  private static Map<String, TablePlanner.Placed> placeTables(
      List<Model> models,
      List<ImmutableMap<String, Schedule>> schedules,
      JobSpec spec,
      Names names,
      Findings findings) {
    ListMultimap<String, TableUse> uses =
        MultimapBuilder.linkedHashKeys().arrayListValues().build();
    for (int index = 0; index < models.size(); index++) {
      for (Embedding embedding : models.get(index).embeddings().values()) {
        uses.put(
            embedding.name(),
            new TableUse(index, models.get(index), embedding, schedules.get(index)));
      }
    }
    boolean chanceAdmits =
        uses.keySet().stream()
            .anyMatch(
                name -> TablePlanner.needsServersChance(name, uses.get(name), spec, findings));
    Map<String, TablePlanner.Placed> placed = new LinkedHashMap<>();
    for (String name : uses.keySet()) {
      boolean usedOtherwise =
          models.stream()
              .anyMatch(
                  model ->
                      model.parameters().containsKey(name)
                          && !model.embeddings().containsKey(name));
      new TablePlanner(name, uses.get(name), usedOtherwise, spec, findings)
          .place(placed.size(), names, chanceAdmits)
          .ifPresent(table -> placed.put(name, table));
    }
    return placed;
  }

  private static void reportStaleness(Plan plan, Diagnostics diagnostics) {
    JobSpec spec = plan.spec();
    if (spec.trainers() > 1 && spec.mode() != Mode.SYNC) {
      diagnostics.report(
          STALENESS.with(
              spec.mode().label(),
              "each trainer has its own optimizer state, and "
                  + (spec.mode() == Mode.GEO
                      ? "trainers average the changes to their copies after each round of steps"
                      : "works on weights that may be some steps old" + keptRows(plan))));
    }
  }

  private static String keptRows(Plan plan) {
    return plan.programs().stream()
        .flatMap(
            program ->
                program.sparse().values().stream()
                    .filter(table -> KeptRows.allows(program, table))
                    .map(table -> KeptRows.updates(program, table)))
        .max(Integer::compare)
        .map(
            most ->
                "; if it keeps hot rows, it updates one up to "
                    + most
                    + " times before it sends the change")
        .orElse("");
  }

  private static ProgramPlan forProgram(
      int index,
      Model model,
      JobSpec spec,
      Names names,
      Map<String, TablePlanner.Placed> placed,
      List<DenseTable> dense,
      ImmutableMap<String, Schedule> schedules) {
    ImmutableMap.Builder<String, SparseTable> sparse = ImmutableMap.builder();
    ImmutableMap.Builder<String, Push> pushes = ImmutableMap.builder();
    placed.forEach(
        (name, table) -> {
          if (model.embeddings().containsKey(name)) {
            sparse.put(name, table.table());
            Optional.ofNullable(table.pushes().get(index))
                .ifPresent(push -> pushes.put(name, push));
          }
        });
    return new ProgramPlan(
        index,
        model,
        spec,
        names,
        sparse.buildOrThrow(),
        dense.stream().filter(table -> table.readBy().contains(index)).collect(toImmutableList()),
        pushes.buildOrThrow(),
        schedules,
        BatchUse.of(model));
  }

  private static Map<String, TensorType> sharedParameters(
      List<Model> models, Diagnostics diagnostics) {
    Map<String, TensorType> types = new LinkedHashMap<>();
    for (Model model : models) {
      for (Parameter parameter : model.parameters().values()) {
        TensorType known = types.computeIfAbsent(parameter.name(), name -> parameter.type());
        if (!describe(known).equals(describe(parameter.type()))) {
          diagnostics.report(
              CONFLICT.with(parameter.name(), describe(known), describe(parameter.type())));
        }
      }
    }
    return types;
  }

  private static String describe(TensorType type) {
    return type.dataType().label() + type.shape();
  }
}
