package scull.plan.spec;

import com.google.common.collect.ImmutableMap;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Wording;

/** Settles the communicator's flags as Paddle's TrainerRuntimeConfig does. */
public final class CommunicatorFlags {
  private static final DiagnosticType FORCED =
      DiagnosticType.warning(
          "communicator-flag-forced",
          "%s is %d, but %s mode forces it to the number of threads, %d",
          "remove it");
  private static final DiagnosticType NO_EFFECT =
      DiagnosticType.warning(
          "communicator-flag-unused", "%s has no effect in %s mode", "remove it: %3$s");
  private static final DiagnosticType UNKNOWN =
      DiagnosticType.warning(
          "communicator-flag-unknown", "%s names no flag that Scull passes on", "%2$s");

  private CommunicatorFlags() {}

  /**
   * The flags of the job's mode, by their full keys. The environment beats job.yaml, which beats
   * the defaults.
   *
   * @throws scull.ir.diagnostic.UsageException if a variable holds an impossible value
   */
  public static ImmutableMap<String, String> resolve(
      JobSpec spec, Map<String, String> environment, Diagnostics diagnostics) {
    reportUnknown(environment, diagnostics);
    int threads =
        spec.stated().contains(Count.THREADS)
            ? spec.threads()
            : Environment.threads(environment).orElse(spec.threads());
    ImmutableMap.Builder<String, String> flags = ImmutableMap.builder();
    for (CommunicatorFlag flag : CommunicatorFlag.values()) {
      int value = defaultOf(flag, spec, threads);
      Optional<Choice> choice = choice(flag, spec, environment);
      if (choice.isPresent()) {
        value = apply(choice.get(), value, spec.mode(), diagnostics);
      }
      if (flag.belongsTo(spec.mode())) {
        flags.put(flag.key(), Integer.toString(value));
      }
    }
    return flags.buildOrThrow();
  }

  private record Choice(CommunicatorFlag flag, int value, String location) {}

  private static int defaultOf(CommunicatorFlag flag, JobSpec spec, int threads) {
    return switch (flag) {
      case MAX_MERGE_VAR_NUM, SEND_QUEUE_SIZE -> spec.mode() == Mode.GEO ? spec.kSteps() : threads;
      case MIN_SEND_GRAD_NUM_BEFORE_RECV -> threads;
      case THREAD_POOL_SIZE, SEND_WAIT_TIMES -> 5;
      case INDEPENDENT_RECV_THREAD, IS_SGD_OPTIMIZER -> 1;
    };
  }

  private static Optional<Choice> choice(
      CommunicatorFlag flag, JobSpec spec, Map<String, String> environment) {
    String line = spec.location("communicator", flag.key());
    return Environment.flag(environment, flag)
        .map(value -> new Choice(flag, value, "the environment variable " + flag.variable()))
        .or(
            () ->
                Optional.ofNullable(spec.communicator().get(flag))
                    .map(value -> new Choice(flag, value, line)));
  }

  private static int apply(Choice choice, int byDefault, Mode mode, Diagnostics diagnostics) {
    CommunicatorFlag flag = choice.flag();
    boolean forced =
        mode.waitsBetweenSteps()
            && (flag == CommunicatorFlag.MAX_MERGE_VAR_NUM
                || flag == CommunicatorFlag.SEND_QUEUE_SIZE);
    if (forced && choice.value() != byDefault) {
      diagnostics.report(
          FORCED.with(flag.key(), choice.value(), mode.label(), byDefault).at(choice.location()));
      return byDefault;
    }
    if (mode != Mode.GEO || flag != CommunicatorFlag.MAX_MERGE_VAR_NUM) {
      String reason = "the tables runtime does not run Paddle's communicator";
      diagnostics.report(NO_EFFECT.with(flag.key(), mode.label(), reason).at(choice.location()));
    }
    return choice.value();
  }

  private static void reportUnknown(Map<String, String> environment, Diagnostics diagnostics) {
    List<String> known =
        Arrays.stream(CommunicatorFlag.values()).map(CommunicatorFlag::variable).toList();
    environment.keySet().stream()
        .filter(name -> name.startsWith("FLAGS_communicator_") && !known.contains(name))
        .sorted()
        .forEach(name -> diagnostics.report(UNKNOWN.with(name, Wording.suggestion(name, known))));
  }
}
