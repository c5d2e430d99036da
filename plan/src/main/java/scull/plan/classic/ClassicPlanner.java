package scull.plan.classic;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import scull.ir.DataType;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.edit.Edit;
import scull.ir.op.Lookup;
import scull.plan.Findings;
import scull.plan.Names;
import scull.plan.Plan;
import scull.plan.ProgramPlan;
import scull.plan.RateSchedules;
import scull.plan.SpecAgainstModel;
import scull.plan.facts.Home;
import scull.plan.model.BatchUse;
import scull.plan.model.Embedding;
import scull.plan.model.Model;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;
import scull.plan.spec.TableSpec;
import scull.train.Schedule;

/** Makes the {@link ClassicPlan} of a job. */
public final class ClassicPlanner {

  static final DiagnosticType PROGRAMS =
      DiagnosticType.error(
          "classic-programs",
          "a classic job takes one program, since its servers run that program's optimizer ops",
          "use --runtime tables");
  static final DiagnosticType HETER =
      DiagnosticType.error(
          "classic-heter",
          "the classic runtime cannot cut a program into stages",
          "leave heter out, or use --runtime tables");

  static final DiagnosticType HELD_WHOLE =
      DiagnosticType.notice(
          "classic-whole-table", "each trainer receives all of table \"%s\" %s", "");

  private static final Pattern LOOKS_SLICED = Pattern.compile("\\.(block|trainer_)\\d+$");

  private ClassicPlanner() {}

  /**
   * Reports every finding, and throws if one is an error.
   *
   * @param pruned gives a model's main program without its dead ops
   */
  public static ClassicPlan plan(
      List<Source> sources,
      JobSpec spec,
      Function<Model, Program> pruned,
      Diagnostics diagnostics) {
    if (sources.size() != 1) {
      diagnostics.report(PROGRAMS.with());
    }
    if (spec.heter().isPresent()) {
      diagnostics.report(HETER.with());
    }
    diagnostics.throwIfErrors();
    Model model = Model.of(sources.get(0), spec, diagnostics);
    SpecAgainstModel.check(spec, List.of(model), diagnostics);
    UnusedSettings.report(spec, diagnostics);
    ImmutableMap<String, Schedule> schedules =
        RateSchedules.bind(spec, List.of(model), diagnostics).get(0);
    diagnostics.throwIfErrors();

    Names names = Names.avoiding(Stream.of(model.main(), model.startup()));
    Program main = declared(pruned.apply(model), model, spec, names);
    Program startup = withPlainTables(model.startup(), model).apply();
    Dataflow flow = Dataflow.of(main);
    Division division = divide(flow, model, spec, names);
    String dot =
        main.root().vars().stream().anyMatch(var -> LOOKS_SLICED.matcher(var.name()).find())
            ? "." + names.prefix()
            : ".";
    Slicing slicing =
        new Slicing(flow, spec.servers(), spec.classic().minBlockSize(), dot + "block");
    ImmutableList<Placement> placements =
        new Dispatcher(flow, spec.servers(), spec.classic().dispatch())
            .dispatch(division.updates().stream().map(slicing::cut).toList());

    ImmutableMap<String, Placement> remote = remoteTables(model, placements, spec, diagnostics);

    ProgramPlan program =
        new ProgramPlan(
            0,
            model,
            spec,
            names,
            ImmutableMap.of(),
            ImmutableList.of(),
            ImmutableMap.of(),
            schedules,
            BatchUse.of(model));
    Findings findings = new Findings(diagnostics);
    findings.addWholeModel(program);
    ImmutableMap<String, String> communicator =
        Communication.flags(spec, System.getenv(), diagnostics);
    Communication.judge(communicator, flow, placements, findings);
    Obstacles.judgeWeighing(program, findings);
    new Obstacles(model, spec, flow, division, findings).find(diagnostics);
    new Reasons(model, spec, remote.keySet()).give(placements, findings);
    Plan plan =
        new Plan(
            spec,
            names,
            ImmutableList.of(program),
            ImmutableList.of(),
            ImmutableList.of(),
            findings.verdicts(model.parameters().keySet(), homes(placements), spec.strict()));
    findings.reportPerTrainerState(plan);
    diagnostics.throwIfErrors();
    return new ClassicPlan(
        plan,
        main,
        startup,
        division,
        placements,
        remote,
        Stored.findAll(
            flow,
            Dataflow.of(startup),
            division,
            placements,
            distributed(model, remote.keySet()),
            spec.servers()),
        dot + "trainer_",
        communicator);
  }

  private static Division divide(Dataflow flow, Model model, JobSpec spec, Names names) {
    if (spec.mode() == Mode.GEO) {
      return Division.geo(
          flow,
          model.parameters().values().stream()
              .map(
                  each ->
                      each.isTrained()
                          ? Update.adding(each.name(), names.change(each.name()))
                          : Update.frozen(each.name()))
              .toList());
    }
    Division division = Division.of(flow, model.parameters().keySet(), false);
    // Without barriers, gradients arrive one by one, so only a trainer can take their joint norm.
    boolean joins = division.updates().stream().anyMatch(update -> update.gradients().size() > 1);
    return joins && spec.mode() != Mode.SYNC
        ? Division.of(flow, model.parameters().keySet(), true)
        : division;
  }

  private static ImmutableMap<String, Placement> remoteTables(
      Model model, List<Placement> placements, JobSpec spec, Diagnostics diagnostics) {
    ImmutableMap.Builder<String, Placement> remote = ImmutableMap.builder();
    for (Placement placement : placements) {
      for (String name : placement.update().parameters()) {
        Embedding table = model.embeddings().get(name);
        if (table != null && isRemote(table, spec, diagnostics)) {
          remote.put(name, placement);
        }
      }
    }
    return remote.buildOrThrow();
  }

  /** The remote tables that a lookup marks as too large for any trainer. */
  private static Set<String> distributed(Model model, Set<String> remote) {
    return model.embeddings().values().stream()
        .filter(
            table ->
                remote.contains(table.name())
                    && table.lookups().stream()
                        .anyMatch(op -> new Lookup(model.flow().op(op)).isDistributed()))
        .map(Embedding::name)
        .collect(toImmutableSet());
  }

  private static Map<String, Home> homes(List<Placement> placements) {
    Map<String, Home> homes = new HashMap<>();
    for (Placement placement : placements) {
      Home home =
          placement.isSliced()
              ? new Home(Home.Kind.SLICES, placement.slices().size())
              : new Home(Home.Kind.SERVER, placement.slices().get(0).server());
      placement.update().parameters().forEach(name -> homes.put(name, home));
    }
    return homes;
  }

  private static boolean isRemote(Embedding table, JobSpec spec, Diagnostics diagnostics) {
    Optional<TableSpec.Placement> stated = spec.table(table.name()).placement();
    boolean wanted = stated.map(TableSpec.Placement.SERVER::equals).orElse(table.asksToBeRemote());
    boolean possible =
        spec.mode() != Mode.GEO
            && table.otherUse().isEmpty()
            && table.type().dataType() == DataType.FLOAT32;
    if (wanted && !possible) {
      diagnostics.report(
          HELD_WHOLE.with(
              table.name(),
              spec.mode() == Mode.GEO
                  ? "at every exchange"
                  : "at every step, since a pull of float32 rows cannot serve all its uses"));
    }
    return wanted && possible;
  }

  private static Program declared(Program main, Model model, JobSpec spec, Names names) {
    Edit edit = withPlainTables(main, model);
    if (spec.mode() == Mode.GEO) {
      model
          .parameters()
          .values()
          .forEach(each -> edit.declare(Var.of(names.change(each.name()), each.type())));
    }
    return edit.apply();
  }

  /** A {@code sparse_embedding} weight is declared as selected rows, of which it has none. */
  private static Edit withPlainTables(Program program, Model model) {
    Edit edit = new Edit(program, "");
    model.embeddings().values().stream()
        .filter(table -> edit.declares(table.name()))
        .forEach(table -> edit.declare(edit.var(table.name()).densified()));
    return edit;
  }
}
