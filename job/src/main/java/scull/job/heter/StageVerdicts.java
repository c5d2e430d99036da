package scull.job.heter;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.MultimapBuilder;
import com.google.common.collect.SetMultimap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Level;
import scull.ir.op.Optimizer;
import scull.ir.op.RemoteOps;
import scull.passes.Role;
import scull.plan.Plan;
import scull.plan.ProgramPlan;
import scull.plan.Push;
import scull.plan.ServerRule;
import scull.plan.SparseTable;
import scull.plan.Verdict;
import scull.plan.facts.Deviation;
import scull.plan.facts.Home;

/** The planner's verdicts, with each parameter's new table and what the split itself changes. */
final class StageVerdicts {
  static final DiagnosticType APPROXIMATE =
      DiagnosticType.warning("approximate", "\"%s\": %s", "%3$s");

  private static final Verdict.Difference TWO_STEPS =
      new Verdict.Difference(
          Verdict.Fidelity.APPROXIMATE,
          Deviation.of(Deviation.Kind.STEP_COUNT),
          "several stages push to it, so a row that more than one looks up takes an optimizer step for each, not one on their sum",
          "",
          "look the table up in one stage, or train it with SGD");

  private StageVerdicts() {}

  /** Whether two steps on parts of a gradient equal one on their sum. */
  private static boolean addsUp(SparseTable table, ProgramPlan plan) {
    return table
        .rule()
        .map(ServerRule.Sgd.class::isInstance)
        .orElseGet(
            () ->
                Optional.ofNullable(plan.pushes().get(table.name()))
                    .flatMap(Push::training)
                    .filter(
                        training ->
                            new Optimizer(training.optimizer()).isSgd()
                                && training.decay().isEmpty())
                    .isPresent());
  }

  static ImmutableList<Verdict> of(
      Plan plan, ProgramPlan split, List<Role> stages, Diagnostics diagnostics) {
    Map<String, Home> homes = new HashMap<>();
    split.dense().stream()
        .filter(table -> !table.summary())
        .forEach(table -> table.parameters().forEach(name -> homes.put(name, table.home())));
    SetMultimap<Integer, String> pushers = MultimapBuilder.hashKeys().hashSetValues().build();
    stages.forEach(
        stage ->
            stage
                .main()
                .allOps()
                .filter(op -> op.type().equals(RemoteOps.PUSH))
                .forEach(op -> pushers.put(RemoteOps.tableId(op), stage.name())));

    ImmutableList.Builder<Verdict> verdicts = ImmutableList.builder();
    for (Verdict verdict : plan.verdicts()) {
      String name = verdict.parameter();
      ImmutableList.Builder<Verdict.Difference> differences =
          ImmutableList.<Verdict.Difference>builder().addAll(verdict.differences());
      if (split
          .remote(name)
          .filter(table -> pushers.get(table.id()).size() > 1 && !addsUp(table, split))
          .isPresent()) {
        differences.add(TWO_STEPS);
        Diagnostic warning = APPROXIMATE.with(name, TWO_STEPS.how(), TWO_STEPS.wayOut());
        diagnostics.report(plan.spec().strict() ? warning.withLevel(Level.ERROR) : warning);
      }
      verdicts.add(
          new Verdict(
              name,
              homes.getOrDefault(name, verdict.home()),
              verdict.reason(),
              differences.build()));
    }
    return verdicts.build();
  }
}
