package scull.plan.spec;

import java.util.Optional;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;

/** Decides whether a job's worker would train it correctly. */
public final class WorkerFit {
  private static final DiagnosticType UNUSED =
      DiagnosticType.warning(
          "worker-unused",
          "worker %s %s; its description is written to the job, but the launcher steps from Python, on one thread",
          "remove \"worker\"%3$s");

  private static final DiagnosticType PIPELINED =
      DiagnosticType.warning(
          "worker-unused",
          "worker has no effect on a heter job, whose stages all run on heter-section",
          "remove it, and state microbatches and replicas under \"heter\"");

  private WorkerFit() {}

  /**
   * Whether the launcher may hand the job to Paddle's C++ loop. On one thread its own is faster.
   */
  public static boolean runs(JobSpec spec) {
    boolean needsNone =
        spec.mode() == Mode.ASYNC
            && spec.worker().isEmpty()
            && spec.threads() == 1
            && spec.heter().isEmpty();
    return !spec.mode().waitsBetweenSteps() && !needsNone && objection(spec).isEmpty();
  }

  /** Whether the launcher takes every step itself, so that it can do a part of the work. */
  public static boolean launcherSteps(JobSpec spec) {
    return spec.runtime() == RuntimeKind.TABLES && spec.heter().isEmpty() && !runs(spec);
  }

  /**
   * Whether the worker is told to leave ops out. A step would wait for ever for a push that it
   * skips.
   */
  public static boolean skipsOps(JobSpec spec) {
    return runs(spec)
        && spec.worker().orElse(null) instanceof WorkerSpec.DownpourLite lite
        && (lite.loop().infer() || !lite.loop().skipOps().isEmpty());
  }

  /** The warning for a stated worker that the launcher must not use. */
  public static Optional<Diagnostic> objection(JobSpec spec) {
    if (spec.heter().isPresent()) {
      return spec.worker().map(worker -> PIPELINED.with().at(spec.location("worker")));
    }
    Mode mode = spec.mode();
    String instead =
        mode.waitsBetweenSteps()
            ? ""
            : ", and the job runs on " + WorkerSpec.defaultFor(mode).label();
    return spec.worker()
        .flatMap(
            worker ->
                reason(worker, mode)
                    .map(
                        why ->
                            UNUSED.with(worker.label(), why, instead).at(spec.location("worker"))));
  }

  private static Optional<String> reason(WorkerSpec worker, Mode mode) {
    if (worker instanceof WorkerSpec.Section) {
      return Optional.of("is not in Paddle's published CPU wheels");
    }
    if (worker instanceof WorkerSpec.HeterSection) {
      return Optional.of("runs only a program that is cut into stages");
    }
    if (worker instanceof WorkerSpec.DownpourSgd || worker instanceof WorkerSpec.DownpourSgdOpt) {
      return Optional.of("would pull and push by itself, on top of the program's own ops");
    }
    if (mode.waitsBetweenSteps()) {
      return Optional.of("cannot wait for other trainers, as " + mode.label() + " mode must");
    }
    if (mode == Mode.ASYNC && worker instanceof WorkerSpec.Hogwild) {
      return Optional.of("never pulls dense weights, so in async mode they would go stale");
    }
    if (mode == Mode.GEO && worker instanceof WorkerSpec.DownpourLite) {
      return Optional.of("would overwrite the dense weights that geo mode trains locally");
    }
    return Optional.empty();
  }
}
