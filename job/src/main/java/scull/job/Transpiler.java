package scull.job;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import com.google.protobuf.ByteString;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Level;
import scull.ir.diagnostic.Wording;
import scull.ir.limit.ProgramLimits;
import scull.ir.op.RpcOps;
import scull.job.check.Checker;
import scull.job.classic.ClassicRuntime;
import scull.job.heter.HeterRuntime;
import scull.job.runtime.CustomPasses;
import scull.job.runtime.JobRuntime;
import scull.job.tables.JobPaths;
import scull.job.tables.TablesRuntime;
import scull.job.tables.TrainerPasses;
import scull.passes.Pass;
import scull.passes.Pipeline;
import scull.passes.Role;
import scull.plan.Plan;
import scull.plan.Planner;
import scull.plan.ProgramPlan;
import scull.plan.model.Feed;
import scull.plan.model.Model;
import scull.plan.model.Parameter;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;
import scull.plan.spec.JobSpecChecks;
import scull.verify.step.Report;

/** The library's front door: from training programs to a job. */
public final class Transpiler {
  static final DiagnosticType NOT_TRAINING =
      DiagnosticType.error(
          "not-training",
          "program \"%s\" %s",
          "save the main program after optimizer.minimize(loss), and before any Fleet rewrite; or, for a forward program, state \"optimizer\" in job.yaml");
  static final DiagnosticType UNPROVEN =
      DiagnosticType.warning(
          "unproven-speedup",
          "the passes that make a job faster are left out, because the checker cannot prove their result: %s",
          "the job is sound, but slower; please report this, with the program");
  static final DiagnosticType UNORDERED =
      DiagnosticType.notice(
          "feeds-unordered",
          "the order of the data's slots is not stated, so this job can run only on --synthetic data",
          "give the order with --feeds; the feeds are %s");

  private Transpiler() {}

  /**
   * Plans and rewrites a job. Several sources make one job whose programs share parameters by name.
   *
   * @param diagnostics receives notices and warnings
   * @throws ScullException with all diagnostics, if one is an error
   */
  public static Job transpile(List<Source> sources, JobSpec spec, Diagnostics diagnostics) {
    return transpile(sources, spec, CustomPasses.NONE, diagnostics);
  }

  /** Also runs custom passes on each role, before the check. */
  public static Job transpile(
      List<Source> given, JobSpec stated, CustomPasses custom, Diagnostics diagnostics) {
    Derivation derived = Derivation.of(given, stated, diagnostics);
    List<Source> sources = derived.sources();
    JobSpec spec = derived.spec();
    JobSpecChecks.check(spec, diagnostics);
    sources.forEach(source -> requireLocalTraining(source, diagnostics));
    sources.forEach(source -> Unrunnable.refuse(source, diagnostics));
    diagnostics.throwIfErrors();
    JobRuntime.Planned planned = runtimeOf(spec, custom).plan(sources, spec, diagnostics);
    Plan plan = planned.plan();
    for (ProgramPlan program : plan.programs()) {
      Model model = program.model();
      if (model.loss().isEmpty()
          || model.parameters().values().stream().noneMatch(Parameter::isTrained)) {
        diagnostics.report(
            NOT_TRAINING.with(
                model.source().name(),
                model.loss().isEmpty() ? "has no loss" : "updates no parameter"));
      } else if (!model.feedsAreOrdered() && spec.columns().isEmpty() && spec.csv().isEmpty()) {
        diagnostics.report(
            UNORDERED.with(Wording.list(model.feeds().stream().map(Feed::name).toList())));
      }
    }
    diagnostics.throwIfErrors();
    JobRuntime.Rewritten job = planned.rewrite().get();
    diagnostics.throwIfErrors();
    Report report = check(sources.get(0), plan, job);
    Optional<Diagnostic> fault =
        report.diagnostics().stream().filter(each -> each.level() == Level.ERROR).findFirst();
    JobSpec unhurried = stated.unhurried();
    if (fault.isPresent() && custom.passes().isEmpty() && !unhurried.equals(stated)) {
      Job plain = transpile(given, unhurried, custom, diagnostics);
      diagnostics.report(UNPROVEN.with(fault.get().message()).at(fault.get().location()));
      return plain;
    }
    if (!report.passes()) {
      custom.blame(diagnostics);
    }
    report.diagnostics().forEach(diagnostics::report);
    diagnostics.throwIfErrors();
    return new Job(job.revisedPlan().orElse(plan), job.roles(), job.files(), job.traffic());
  }

  /** Decoding a large program again would take longer than checking it. */
  private static Report check(Source first, Plan plan, JobRuntime.Rewritten job) {
    Map<String, Program> decoded = new HashMap<>();
    for (Role role :
        Iterables.concat(List.of(new Role("input", first.main(), first.startup())), job.roles())) {
      ProgramLimits.require(role.main(), role.name() + "/main.pb");
      decoded.put(role.name() + "/main.pb", role.main());
      decoded.put(role.name() + "/startup.pb", role.startup());
    }
    Map<String, ByteString> files = new HashMap<>(job.files());
    // The check asks only that these exist.
    JobPaths.givenValues(plan).keySet().forEach(path -> files.put(path, ByteString.EMPTY));
    return Checker.job(files, decoded);
  }

  private static JobRuntime runtimeOf(JobSpec spec, CustomPasses custom) {
    return switch (spec.runtime()) {
      case TABLES ->
          spec.heter().isPresent() ? new HeterRuntime(custom) : new TablesRuntime(custom);
      case CLASSIC -> new ClassicRuntime(custom);
    };
  }

  /**
   * Runs the named passes on one program. The result has several roles if a pass splits it.
   *
   * @throws UsageException if there is no such pass
   */
  public static ImmutableList<Role> optimize(
      Source given,
      JobSpec stated,
      List<String> passes,
      Diagnostics diagnostics,
      Pipeline.Observer observer) {
    TrainerPasses.requireKnown(passes);
    Derivation derived = Derivation.of(List.of(given), stated, diagnostics);
    Source source = derived.sources().get(0);
    JobSpec spec = derived.spec();
    JobSpecChecks.check(spec, diagnostics);
    diagnostics.throwIfErrors();
    Optional<List<Pass>> planless = TrainerPasses.withoutPlan(passes);
    if (planless.isPresent()) {
      Model model = Model.of(source, spec, diagnostics);
      return new Pipeline(ImmutableList.copyOf(planless.get()))
          .run(
              ImmutableList.of(new Role("trainer", model.main(), model.startup())),
              diagnostics,
              observer);
    }
    ProgramPlan plan = Planner.plan(List.of(source), spec, diagnostics).programs().get(0);
    return TrainerPasses.runAll(plan, TrainerPasses.named(passes, plan), diagnostics, observer);
  }

  private static void requireLocalTraining(Source source, Diagnostics diagnostics) {
    source
        .main()
        .allOps()
        .filter(RpcOps::isRemote)
        .map(Op::type)
        .findFirst()
        .ifPresent(
            type ->
                diagnostics.report(
                    NOT_TRAINING.with(
                        source.name(), "is already rewritten: it has a " + type + " op")));
  }
}
