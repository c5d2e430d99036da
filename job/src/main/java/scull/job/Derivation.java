package scull.job;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Sets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.build.Initializer;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.diagnostic.Wording;
import scull.plan.model.Source;
import scull.plan.spec.JobSpec;
import scull.train.Optimizer;
import scull.train.Schedule;
import scull.train.TrainingStep;

/**
 * Models and settings after job.yaml's optimizer has become ops. From here on nothing tells them
 * from a model that Paddle differentiated.
 */
public record Derivation(ImmutableList<Source> sources, JobSpec spec) {
  static final DiagnosticType NO_LOSS =
      DiagnosticType.error(
          "loss-unknown",
          "an optimizer is stated, but no loss%s",
          "name it in job.yaml, under \"loss\"");
  static final DiagnosticType NO_OPTIMIZER =
      DiagnosticType.error(
          "not-training",
          "program \"%s\" has only forward ops, and no optimizer is stated",
          "give a job.yaml with --config, and write in it such as: optimizer: {type: sgd, learning_rate: 0.1}");
  static final DiagnosticType TWO_SCHEDULES =
      DiagnosticType.error(
          "schedule-rate",
          "the optimizer's learning_rate is a schedule, and job.yaml states another for it",
          "keep one of them");

  /** Changes nothing if no optimizer is stated. */
  public static Derivation of(List<Source> sources, JobSpec spec, Diagnostics diagnostics) {
    if (spec.optimizer().isEmpty()) {
      for (Source source : sources) {
        if (!source.values().names().isEmpty() && TrainingStep.isForward(source.main())) {
          throw new ScullException(NO_OPTIMIZER.with(source.name()));
        }
      }
      return new Derivation(ImmutableList.copyOf(sources), spec);
    }
    Set<String> parameters =
        sources.stream()
            .flatMap(source -> TrainingStep.parametersOf(source.main()).stream())
            .collect(toImmutableSet());
    Map<String, Schedule> schedules = new LinkedHashMap<>();
    ImmutableList.Builder<Source> derived = ImmutableList.builder();
    for (Source source : sources) {
      Unrunnable.refuse(source, diagnostics);
      diagnostics.throwIfErrors();
      TrainingStep step = derive(source, spec, spec.optimizer().get(), parameters);
      FrozenLayers.report(source.main(), diagnostics);
      schedules.putAll(step.schedules());
      derived.add(
          new Source(
              source.name(),
              step.main(),
              withPlaceholders(step, source.values().names()),
              Optional.of(step.loss()),
              source.feeds(),
              source.fetches(),
              source.scheduler(),
              source.values()));
    }
    if (!schedules.isEmpty()
        && (spec.schedules().containsKey(JobSpec.ONLY_RATE)
            || !Sets.intersection(schedules.keySet(), spec.schedules().keySet()).isEmpty())) {
      throw new ScullException(TWO_SCHEDULES.with().at(spec.location("optimizer")));
    }
    schedules.putAll(spec.schedules());
    return new Derivation(derived.build(), spec.afterDeriving(ImmutableMap.copyOf(schedules)));
  }

  private static TrainingStep derive(
      Source source, JobSpec spec, Optimizer optimizer, Set<String> parameters) {
    try {
      TrainingStep.requireForward(source.main());
      String loss = spec.loss().or(source::loss).orElseThrow(() -> noLoss(source));
      return TrainingStep.deriveAmongOthers(
          source.main(), source.startup(), loss, optimizer, parameters);
    } catch (ScullException e) {
      throw new ScullException(e.diagnostics().stream().map(each -> placed(each, spec)).toList());
    }
  }

  private static Diagnostic placed(Diagnostic fault, JobSpec spec) {
    String key = fault.code().contains("loss") ? "loss" : "optimizer";
    return fault.location().isEmpty() ? fault.at(spec.location(key)) : fault;
  }

  private static ScullException noLoss(Source source) {
    Dataflow flow = Dataflow.of(source.main());
    List<String> results =
        source.fetches().stream()
            .map(name -> name + flow.tensor(name).map(type -> " " + type.shape()).orElse(""))
            .toList();
    return new ScullException(
        NO_LOSS.with(
            results.isEmpty() ? "" : "; the model's results are " + Wording.list(results)));
  }

  /** A run lays out each variable by its initializer, before a given value takes its place. */
  private static Program withPlaceholders(TrainingStep step, Set<String> given) {
    Dataflow startup = Dataflow.of(step.startup());
    List<Var> vars = new ArrayList<>(step.startup().root().vars());
    List<Op> ops = new ArrayList<>(step.startup().root().ops());
    for (Var var : step.main().root().vars()) {
      String name = var.name();
      if (given.contains(name) && var.tensor().isPresent() && startup.writers(name).isEmpty()) {
        if (startup.var(name).isEmpty()) {
          vars.add(var);
        }
        ops.add(Initializer.constant(0).filling(name, var.tensor().get()));
      }
    }
    return step.startup().withRootVars(vars).withRootOps(ops);
  }
}
