package scull.plan;

import java.util.HashSet;
import java.util.Set;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.SourceLine;
import scull.plan.facts.Deviation;
import scull.plan.model.Model;
import scull.plan.model.Parameter;
import scull.plan.model.UnmarkedUpdates;
import scull.plan.spec.Mode;

/** Finds what affects every trained parameter of a program at once. */
final class WholeModelFindings {
  static final DiagnosticType BATCH =
      DiagnosticType.notice(
          "per-trainer-batch",
          "%s %s, so sync training differs from training on the combined batch",
          "");
  static final DiagnosticType RANDOM =
      DiagnosticType.notice(
          "per-trainer-random",
          "%s draws its own random numbers on each trainer, so sync training equals local training only in distribution",
          "");

  private WholeModelFindings() {}

  static void add(ProgramPlan program, Findings findings) {
    Model model = program.model();
    Dataflow flow = model.flow();
    SparseReads.report(program, findings);
    model
        .source()
        .scheduler()
        .filter(scheduler -> program.schedules().isEmpty())
        .ifPresent(
            scheduler ->
                addToTrained(
                    model,
                    findings,
                    Verdict.Difference.approximate(
                        Deviation.of(Deviation.Kind.SCHEDULE),
                        "the rate stays at its first value, because a saved program does not hold its "
                            + scheduler
                            + " scheduler",
                        "model.json",
                        "state the schedule in job.yaml")));
    if (program.mode() != Mode.SYNC || program.spec().trainers() == 1) {
      return;
    }
    program
        .coupling()
        .ifPresent(
            coupling -> {
              Op op = flow.op(coupling.op());
              findings.report(BATCH.with(op.type(), coupling.how()).at(coupling.op(), op));
              addToTrained(
                  model,
                  findings,
                  Verdict.Difference.approximate(
                      Deviation.of(Deviation.Kind.SPLIT_BATCH),
                      op.type() + " " + coupling.how(),
                      SourceLine.describe(coupling.op(), op),
                      program.splitsBatches() || program.batchUse().analysis().totals().isEmpty()
                          ? "with one trainer it is exact"
                          : "use --runtime tables, or one trainer"));
            });
    UnmarkedUpdates.withOwnGradients(model.main())
        .ifPresent(
            op ->
                addToTrained(
                    model,
                    findings,
                    Verdict.Difference.unsupported(
                        flow.op(op).type()
                            + " both computes gradients and applies them, so sync trainers cannot combine them",
                        SourceLine.describe(op, flow.op(op)),
                        "call minimize outside the branch or loop, or use half-async mode")));
    if (program.batchUse().seeds().isEmpty()
        && model.loss().isPresent()
        && flow.program().allOps().anyMatch(op -> op.role().isBackward())) {
      addToTrained(
          model,
          findings,
          Verdict.Difference.unsupported(
              "no gradient starts from the loss \""
                  + model.loss().get()
                  + "\", so sync trainers cannot weight theirs",
              "",
              "state the variable that is minimized as \"loss\" in job.yaml"));
    }
    Set<String> told = new HashSet<>();
    program.batchUse().random().stream()
        .filter(op -> !flow.op(op).flag("is_test"))
        .filter(op -> told.add(flow.op(op).type()))
        .forEach(op -> findings.report(RANDOM.with(flow.op(op).type()).at(op, flow.op(op))));
  }

  private static void addToTrained(Model model, Findings findings, Verdict.Difference difference) {
    model.parameters().values().stream()
        .filter(Parameter::isTrained)
        .forEach(parameter -> findings.add(parameter.name(), difference));
  }
}
