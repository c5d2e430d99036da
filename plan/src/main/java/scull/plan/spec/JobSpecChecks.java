package scull.plan.spec;

import java.text.ParseException;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.train.Schedule;

/** Checks that a job's settings agree with each other, once flags have overridden job.yaml. */
public final class JobSpecChecks {
  private static final DiagnosticType COUNT_RANGE =
      DiagnosticType.error(
          "count-range", "%s is %d, which is out of range", "choose a number from 1 to %3$,d");
  private static final DiagnosticType IGNORED =
      DiagnosticType.warning(
          "setting-unused", "%s has no effect in %s mode", "remove it, or choose %3$s mode");
  private static final DiagnosticType ONE_THREAD =
      DiagnosticType.warning(
          "threads-unused",
          "threads is %d, but %s mode runs one thread in each trainer",
          "add trainers instead, or choose async or geo mode");

  private static final DiagnosticType NOT_CLASSIC =
      DiagnosticType.warning(
          "setting-unused",
          "the settings under \"classic\" have no effect on the tables runtime",
          "remove them, or choose --runtime classic");

  private static final DiagnosticType NO_PIPELINE =
      DiagnosticType.error(
          "heter-unsupported", "a heter job cannot run %s", "%2$s, or do not split the program");
  private static final DiagnosticType FIRST_STAGE =
      DiagnosticType.error(
          "stage-count",
          "heter.replicas starts with %d, but trainers is %d",
          "the trainers are the first stage: make the two agree, or state only one");

  private static final DiagnosticType BAD_FORMULA =
      DiagnosticType.error(
          "config-schedule", "the formula %s", "write it like 0.1 * 0.5 ** floor(step / 1000)");

  private JobSpecChecks() {}

  public static void check(JobSpec spec, Diagnostics diagnostics) {
    for (Count count : Count.values()) {
      int value = count.of(spec);
      long most = count.limit();
      if (value < 1 || value > most) {
        diagnostics.report(
            COUNT_RANGE.with(count.key(), value, most).at(spec.location(count.key())));
      }
    }
    spec.schedules().values().forEach(schedule -> checkFormulas(schedule, diagnostics));
    onlyIn(Mode.GEO, Count.K_STEPS, spec, diagnostics);
    onlyIn(Mode.HALF_ASYNC, Count.MAX_LEAD, spec, diagnostics);
    spec.heter().ifPresent(heter -> checkPipeline(spec, heter, diagnostics));
    if (spec.runtime() == RuntimeKind.CLASSIC) {
      // Its planner reports the settings that it has no use for.
      return;
    }
    if (!spec.classic().equals(ClassicSpec.DEFAULTS)) {
      diagnostics.report(NOT_CLASSIC.with().at(spec.location("classic")));
    }
    if (spec.mode().waitsBetweenSteps()
        && spec.stated().contains(Count.THREADS)
        && spec.threads() > 1) {
      diagnostics.report(
          ONE_THREAD
              .with(spec.threads(), spec.mode().label())
              .at(spec.location(Count.THREADS.key())));
    }
    WorkerFit.objection(spec).ifPresent(diagnostics::report);
  }

  private static void checkFormulas(Schedule schedule, Diagnostics diagnostics) {
    if (schedule instanceof Schedule.Warmup warmup) {
      warmup.after().ifPresent(after -> checkFormulas(after, diagnostics));
    } else if (schedule instanceof Schedule.Formula formula) {
      try {
        FormulaParser.parse(formula.text());
      } catch (ParseException e) {
        diagnostics.report(BAD_FORMULA.with(String.valueOf(e.getMessage())));
      }
    }
  }

  private static void checkPipeline(JobSpec spec, HeterSpec heter, Diagnostics diagnostics) {
    if (spec.runtime() == RuntimeKind.CLASSIC) {
      diagnostics.report(
          NO_PIPELINE
              .with(
                  "on the classic runtime, which has no pipeline trainer",
                  "choose --runtime tables")
              .at(spec.location("runtime")));
    }
    if (spec.mode() != Mode.ASYNC) {
      diagnostics.report(
          NO_PIPELINE
              .with(
                  "in "
                      + spec.mode().label()
                      + " mode: Paddle's pipeline never waits for other trainers, and has no geo communicator",
                  "choose async mode")
              .at(spec.location("mode")));
    }
    if (heter.microbatches() < 1 || heter.microbatches() > HeterSpec.MOST_MICROBATCHES) {
      diagnostics.report(
          COUNT_RANGE.with(
              "heter.microbatches", heter.microbatches(), HeterSpec.MOST_MICROBATCHES));
    }
    if (heter.replicas().size() > 1 && heter.replicas().get(0) != spec.trainers()) {
      diagnostics.report(
          FIRST_STAGE
              .with(heter.replicas().get(0), spec.trainers())
              .at(spec.location("heter", "replicas")));
    }
  }

  private static void onlyIn(Mode mode, Count count, JobSpec spec, Diagnostics diagnostics) {
    if (spec.mode() != mode && spec.stated().contains(count)) {
      diagnostics.report(
          IGNORED
              .with(count.key(), spec.mode().label(), mode.label())
              .at(spec.location(count.key())));
    }
  }
}
