package scull.plan.classic;

import com.google.common.collect.ImmutableMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.plan.Findings;
import scull.plan.Verdict;
import scull.plan.facts.Deviation;
import scull.plan.spec.CommunicatorFlag;
import scull.plan.spec.CommunicatorFlags;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;

/**
 * Decides whether trainers use Paddle's communicator. They do once a flag is stated; otherwise each
 * step sends its own gradients and waits for the weights.
 */
final class Communication {
  static final DiagnosticType UNUSED =
      DiagnosticType.warning(
          "communicator-flag-unused",
          "%s has no effect in %s mode",
          "remove it, or choose async mode");

  private Communication() {}

  static ImmutableMap<String, String> flags(
      JobSpec spec, Map<String, String> environment, Diagnostics diagnostics) {
    Diagnostics found = new Diagnostics();
    ImmutableMap<String, String> flags = CommunicatorFlags.resolve(spec, environment, found);
    // Which modes have a communicator differs between the runtimes.
    found.all().stream()
        .filter(each -> !each.code().equals(UNUSED.code()))
        .forEach(diagnostics::report);
    boolean hasOne = spec.mode() == Mode.ASYNC || spec.mode() == Mode.HALF_ASYNC;
    boolean wanted = false;
    for (CommunicatorFlag flag : CommunicatorFlag.values()) {
      if (spec.communicator().containsKey(flag)
          || !environment.getOrDefault(flag.variable(), "").isBlank()) {
        if (hasOne && flags.containsKey(flag.key())) {
          wanted = true;
        } else {
          diagnostics.report(
              UNUSED
                  .with(flag.key(), spec.mode().label())
                  .at(spec.location("communicator", flag.key())));
        }
      }
    }
    return wanted ? flags : ImmutableMap.of();
  }

  static void judge(
      Map<String, String> flags, Dataflow flow, List<Placement> placements, Findings findings) {
    if (flags.isEmpty()) {
      return;
    }
    String merged = flags.getOrDefault(CommunicatorFlag.MAX_MERGE_VAR_NUM.key(), "1");
    for (Placement placement : placements) {
      for (String gradient : placement.update().gradients()) {
        Consumer<Verdict.Difference> add =
            difference ->
                placement.update().parameters().forEach(name -> findings.add(name, difference));
        if (!merged.equals("1")) {
          add.accept(
              Verdict.Difference.approximate(
                  Deviation.of(Deviation.Kind.STEP_COUNT),
                  "the communicator merges up to " + merged + " gradients into one update",
                  "",
                  "set max_merge_var_num to 1"));
        }
        if (placement.stepsWithoutRows(flow.var(gradient).orElseThrow())) {
          add.accept(
              Verdict.Difference.approximate(
                  Deviation.of(Deviation.Kind.STEP_COUNT),
                  "a slice skips its step when the communicator has no rows for it",
                  "",
                  "remove the communicator's flags"));
        }
      }
    }
  }
}
