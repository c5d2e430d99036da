package scull.plan.yaml;

import java.util.Optional;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.plan.spec.Count;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;

/**
 * Reads the mode, which is stated by name or through Fleet's {@code a_sync} and {@code k_steps}.
 */
final class ModeKeys {
  private static final String FLEET_RULE =
      "a_sync: false is sync, a_sync: true is async, and k_steps above 0 makes async geo";
  private static final DiagnosticType NO_SUCH_MODE =
      DiagnosticType.error(
          "mode-conflict", "a_sync: false with k_steps: %d is no mode", FLEET_RULE);
  private static final DiagnosticType TWO_MODES =
      DiagnosticType.error(
          "mode-conflict", "mode is %s, but %s chooses %s", "remove one of them; " + FLEET_RULE);

  private ModeKeys() {}

  static void read(Mapping keys, JobSpec.Builder job) {
    keys.get("is_fl_ps_mode")
        .filter(federated -> federated.bool().orElse(false))
        .ifPresent(federated -> federated.report(Mode.FL_MODE.with()));
    Optional<Mode> named = keys.get("mode").flatMap(ModeKeys::named);
    named.ifPresent(job::mode);

    Optional<Setting> asyncKey = keys.get("a_sync");
    Optional<Setting> stepsKey = stepsKey(keys);
    Optional<Boolean> async = asyncKey.isEmpty() ? Optional.of(true) : asyncKey.get().bool();
    Optional<Integer> steps =
        stepsKey.isEmpty() ? Optional.of(0) : stepsKey.get().integer(0, Count.K_STEPS.limit());
    if (async.isEmpty() || steps.isEmpty()) {
      return;
    }
    if (steps.get() > 0 && async.get()) {
      job.kSteps(steps.get());
      choose(Mode.GEO, stepsKey.orElseThrow(), named, job);
    } else if (steps.get() > 0) {
      stepsKey.orElseThrow().report(NO_SUCH_MODE.with(steps.get()));
    } else if (asyncKey.isPresent()) {
      choose(async.get() ? Mode.ASYNC : Mode.SYNC, asyncKey.get(), named, job);
    } else if (stepsKey.isPresent() && named.equals(Optional.of(Mode.GEO))) {
      // Without a_sync, 0 steps rules out geo and nothing else.
      choose(Mode.ASYNC, stepsKey.get(), named, job);
    }
  }

  private static void choose(Mode mode, Setting cause, Optional<Mode> named, JobSpec.Builder job) {
    if (named.isPresent() && named.get() != mode) {
      cause.report(TWO_MODES.with(named.get().label(), cause.name(), mode.label()));
    }
    job.mode(mode);
  }

  private static Optional<Setting> stepsKey(Mapping keys) {
    String key = Count.K_STEPS.key();
    Optional<Setting> steps =
        Mapping.either(
            keys.get(key),
            keys.get("a_sync_configs")
                .flatMap(configs -> configs.mapping(inner -> inner.get(key))));
    steps.ifPresent(setting -> setting.locateAs(key));
    return steps;
  }

  private static Optional<Mode> named(Setting setting) {
    try {
      return setting.text().map(Mode::parse);
    } catch (UsageException e) {
      e.diagnostics().forEach(setting::report);
      return Optional.empty();
    }
  }
}
