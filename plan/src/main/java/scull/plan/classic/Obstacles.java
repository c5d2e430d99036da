package scull.plan.classic;

import java.util.Collection;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.SourceLine;
import scull.ir.diagnostic.Wording;
import scull.ir.op.BasicOps;
import scull.ir.op.DataNorm;
import scull.ir.op.Lookup;
import scull.plan.Findings;
import scull.plan.ProgramPlan;
import scull.plan.Verdict.Difference;
import scull.plan.facts.Deviation;
import scull.plan.model.BatchUse;
import scull.plan.model.Embedding;
import scull.plan.model.Model;
import scull.plan.model.StepCounter;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;

/**
 * Finds what the classic runtime cannot do as it is written.
 *
 * @param flow of the pruned program, which {@code division} divides
 */
record Obstacles(Model model, JobSpec spec, Dataflow flow, Division division, Findings findings) {
  static final DiagnosticType BOUNDED =
      DiagnosticType.notice(
          "classic-rows",
          "table \"%s\" has exactly %,d rows on the classic runtime, so every key must be below that",
          "for keys of any size, use --runtime tables");

  private static final String USE_TABLES = "use --runtime tables";

  /**
   * A trainer weighs each finished gradient once. That suits either means or sums, and a linear
   * backward pass.
   */
  static void judgeWeighing(ProgramPlan program, Findings findings) {
    if (program.mode() != Mode.SYNC || program.spec().trainers() == 1) {
      return;
    }
    BatchUse use = program.batchUse();
    Consumer<Difference> add =
        difference ->
            program.model().parameters().keySet().forEach(name -> findings.add(name, difference));
    if (use.seeds().stream().anyMatch(seed -> seed.ofMean() == use.sums())) {
      add.accept(
          Difference.approximate(
              Deviation.of(Deviation.Kind.SPLIT_BATCH),
              "some losses are means and others are sums, but trainers weigh all gradients alike",
              "",
              USE_TABLES));
    }
    Dataflow flow = program.model().flow();
    IntStream.range(0, flow.size())
        .filter(op -> !use.sums() && clipsInBackwardPass(flow, flow.op(op)))
        .findFirst()
        .ifPresent(
            op ->
                add.accept(
                    Difference.approximate(
                        Deviation.of(Deviation.Kind.SPLIT_BATCH),
                        "the backward pass clips gradients before they are weighed by each trainer's share of the batch",
                        SourceLine.describe(op, flow.op(op)),
                        USE_TABLES)));
  }

  private static boolean clipsInBackwardPass(Dataflow flow, Op op) {
    return BasicOps.errorClipped(op)
        .filter(name -> op.role().isBackward() || !flow.isPersistable(name))
        .isPresent();
  }

  void find(Diagnostics diagnostics) {
    model.embeddings().values().forEach(table -> judgeTable(table, diagnostics));
    if (spec.mode() == Mode.GEO) {
      judgeGeoRates();
      return;
    }
    division.trainer().forEach(this::judgeTrainerOp);
    for (Update update : division.updates()) {
      Collection<String> concerned =
          update.parameters().isEmpty() ? model.parameters().keySet() : update.parameters();
      obstacle(update)
          .ifPresent(difference -> concerned.forEach(name -> findings.add(name, difference)));
    }
  }

  private void judgeTable(Embedding table, Diagnostics diagnostics) {
    if (table.rows() <= 0) {
      findings.add(
          table.name(),
          Difference.unsupported(
              "it declares no rows, and a classic server holds a plain tensor", "", USE_TABLES));
    } else if (!table.isBounded(spec)) {
      diagnostics.report(BOUNDED.with(table.name(), table.rows()));
    }
    if (table.lookups().stream()
        .anyMatch(op -> new Lookup(model.flow().op(op)).entry().size() > 1)) {
      findings.add(
          table.name(),
          Difference.approximate(
              Deviation.of(Deviation.Kind.ENTRY_IGNORED),
              "every row exists from the start, whatever its entry rule says",
              "",
              USE_TABLES));
    }
  }

  private void judgeGeoRates() {
    if (spec.trainers() > 1 && !StepCounter.findAll(flow).isEmpty()) {
      Difference difference =
          Difference.approximate(
              Deviation.of(Deviation.Kind.SCHEDULE),
              "the rate follows each trainer's own steps",
              "",
              "state the schedule in job.yaml");
      model.parameters().keySet().forEach(name -> findings.add(name, difference));
    }
  }

  private void judgeTrainerOp(Op op) {
    for (String name : op.outputNames()) {
      if (model.parameters().containsKey(name) && !DataNorm.isGradient(op)) {
        findings.add(
            name,
            Difference.unsupported(
                op.type()
                    + " changes it on the trainers, where the servers' value would replace that",
                "",
                "use geo mode"));
      }
    }
  }

  private Optional<Difference> obstacle(Update update) {
    if (model
        .loss()
        .filter(update.own()::contains)
        .filter(loss -> !update.gradients().contains(loss))
        .isPresent()) {
      return unsupported("the loss is computed after the update", USE_TABLES);
    }
    for (String name : update.gradients()) {
      Var var = flow.var(name).orElseThrow();
      boolean adds =
          var.tensor()
              .filter(
                  type ->
                      type.dataType() == DataType.FLOAT32 || type.dataType() == DataType.FLOAT64)
              .filter(type -> type.elements().isPresent() || var.isSparse())
              .isPresent();
      if (!adds) {
        return unsupported(
            "its update reads \""
                + name
                + "\" from the batch, which servers cannot add up over trainers",
            USE_TABLES);
      }
    }
    for (String name : update.own()) {
      if (division.rateVariables().contains(name) && flow.isPersistable(name)) {
        return unsupported(
            "its update changes \"" + name + "\", from which every server works out its rate",
            USE_TABLES);
      }
    }
    if (spec.mode() != Mode.SYNC && !update.ops().isEmpty() && update.gradients().size() != 1) {
      return unsupported(
          "its update needs "
              + Wording.count(update.gradients().size(), "gradient")
              + ", and without barriers a server runs it when one arrives",
          "use sync mode");
    }
    return Optional.empty();
  }

  private static Optional<Difference> unsupported(String how, String wayOut) {
    return Optional.of(Difference.unsupported(how, "", wayOut));
  }
}
