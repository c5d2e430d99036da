package scull.plan;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.LinkedHashMultimap;
import com.google.common.collect.SetMultimap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Level;
import scull.ir.diagnostic.Wording;
import scull.plan.Verdict.Difference;
import scull.plan.Verdict.Fidelity;
import scull.plan.facts.Home;

/** Gathers what differs for each parameter, and turns that into verdicts and diagnostics. */
public final class Findings {
  static final DiagnosticType APPROXIMATE = DiagnosticType.warning("approximate", "%s: %s", "%3$s");
  static final DiagnosticType UNSUPPORTED = DiagnosticType.error("unsupported", "%s: %s", "%3$s");

  static final DiagnosticType PER_TRAINER =
      DiagnosticType.notice(
          "per-trainer-state",
          "each trainer keeps its own %s",
          "no server holds this state; evaluation and checkpoints use trainer 0's");

  private final Diagnostics diagnostics;
  private final SetMultimap<String, Difference> differences = LinkedHashMultimap.create();
  private final Map<String, String> reasons = new HashMap<>();

  public Findings(Diagnostics diagnostics) {
    this.diagnostics = diagnostics;
  }

  public void add(String parameter, Difference difference) {
    differences.put(parameter, difference);
  }

  /** Says why a parameter lives where it does. The first reason given is the one that decided. */
  public void because(String parameter, String reason) {
    reasons.putIfAbsent(parameter, reason);
  }

  void report(Diagnostic diagnostic) {
    diagnostics.report(diagnostic);
  }

  /** Adds what affects every trained parameter of a program at once. */
  public void addWholeModel(ProgramPlan program) {
    WholeModelFindings.add(program, this);
  }

  public void reportPerTrainerState(Plan plan) {
    if (plan.spec().trainers() > 1 && !plan.perTrainer().isEmpty()) {
      report(PER_TRAINER.with(Wording.list(plan.perTrainer())));
    }
  }

  ImmutableList<Verdict> verdicts(
      Set<String> parameters, List<SparseTable> sparse, List<DenseTable> dense, boolean strict) {
    Map<String, Home> homes = new HashMap<>();
    sparse.forEach(table -> homes.put(table.name(), table.home()));
    dense.forEach(table -> table.parameters().forEach(name -> homes.put(name, table.home())));
    return verdicts(parameters, homes, strict);
  }

  /** Reports each difference once, with all the parameters that it concerns. */
  public ImmutableList<Verdict> verdicts(
      Set<String> parameters, Map<String, Home> homes, boolean strict) {
    SetMultimap<Difference, String> concerned = LinkedHashMultimap.create();
    differences.forEach(
        (parameter, difference) -> concerned.put(difference, "\"" + parameter + "\""));
    concerned
        .asMap()
        .forEach(
            (difference, names) -> {
              DiagnosticType type =
                  difference.fidelity() == Fidelity.UNSUPPORTED ? UNSUPPORTED : APPROXIMATE;
              Diagnostic diagnostic =
                  type.with(Wording.list(names), difference.how(), difference.wayOut())
                      .at(difference.location());
              diagnostics.report(strict ? diagnostic.withLevel(Level.ERROR) : diagnostic);
            });
    return parameters.stream()
        .map(
            name ->
                new Verdict(
                    name,
                    homes.getOrDefault(name, Home.EACH_TRAINER),
                    reasons.getOrDefault(name, "no table can hold it"),
                    ImmutableList.copyOf(differences.get(name))))
        .collect(toImmutableList());
  }
}
