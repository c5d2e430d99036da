package scull.plan.classic;

import com.google.common.collect.ImmutableMap;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.function.BiConsumer;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Wording;
import scull.ir.op.DataNorm;
import scull.ir.op.Lookup;
import scull.ir.op.Optimizer;
import scull.plan.Findings;
import scull.plan.ProgramPlan;
import scull.plan.Verdict.Difference;
import scull.plan.model.BatchUse;
import scull.plan.model.Embedding;
import scull.plan.model.Model;
import scull.plan.model.StepCounter;
import scull.plan.spec.Count;
import scull.plan.spec.JobSpec;
import scull.plan.spec.Mode;

/** Finds what the classic runtime cannot do, or has no use for. */
final class Obstacles {
  static final DiagnosticType PROGRAMS =
      DiagnosticType.error(
          "classic-programs",
          "a classic job takes one program, since its servers run that program's optimizer ops",
          "use --runtime tables");
  static final DiagnosticType HETER =
      DiagnosticType.error(
          "classic-heter",
          "the classic runtime cannot cut a program into stages",
          "leave heter out, or use --runtime tables");
  static final DiagnosticType UNUSED =
      DiagnosticType.warning(
          "setting-unused",
          "%s has no effect on the classic runtime",
          "remove it, or use --runtime tables");
  static final DiagnosticType BOUNDED =
      DiagnosticType.notice(
          "classic-rows",
          "table \"%s\" has exactly %,d rows on the classic runtime, so every key must be below that",
          "for keys of any size, use --runtime tables");

  private static final String USE_TABLES = "use --runtime tables";

  private Obstacles() {}

  static void reportUnusedSettings(JobSpec spec, Diagnostics diagnostics) {
    BiConsumer<Boolean, List<String>> unusedIf =
        (stated, path) -> {
          if (stated) {
            diagnostics.report(
                UNUSED.with(String.join(".", path)).at(spec.location(path.toArray(String[]::new))));
          }
        };
    unusedIf.accept(
        spec.stated().contains(Count.THREADS) && spec.threads() > 1, List.of("threads"));
    unusedIf.accept(spec.worker().isPresent(), List.of("worker"));
    unusedIf.accept(spec.denseTablePerParameter(), List.of("dense_tables"));
    spec.tables()
        .forEach(
            (name, table) ->
                ImmutableMap.of(
                        "accessor", table.accessor().isPresent(),
                        "rule", table.rule().isPresent(),
                        "learning_rate", table.learningRate().isPresent(),
                        "shards", table.shards().isPresent(),
                        "embedx_threshold", table.embedxThreshold().isPresent(),
                        "eviction", table.eviction().isPresent(),
                        "entry", table.entry().isPresent())
                    .forEach(
                        (key, stated) -> unusedIf.accept(stated, List.of("tables", name, key))));
  }

  /** A trainer weighs each gradient once, which suits either means or sums. */
  static void findMixedLosses(ProgramPlan program, Findings findings) {
    BatchUse use = program.batchUse();
    if (program.mode() == Mode.SYNC
        && program.spec().trainers() > 1
        && use.seeds().stream().anyMatch(seed -> seed.ofMean() == use.sums())) {
      Difference difference =
          Difference.approximate(
              "some losses are means and others are sums, but trainers weigh all gradients alike",
              "",
              USE_TABLES);
      program.model().parameters().keySet().forEach(name -> findings.add(name, difference));
    }
  }

  static void find(
      Model model,
      JobSpec spec,
      Dataflow flow,
      Division division,
      Findings findings,
      Diagnostics diagnostics) {
    for (Embedding table : model.embeddings().values()) {
      if (table.rows() <= 0) {
        findings.add(
            table.name(),
            Difference.unsupported(
                "it declares no rows, and a classic server holds a plain tensor", "", USE_TABLES));
      } else if (!table.isBounded(spec)) {
        diagnostics.report(BOUNDED.with(table.name(), table.rows()));
      }
      for (int index : table.lookups()) {
        Op op = model.flow().op(index);
        if (new Lookup(op).entry().size() > 1) {
          findings.add(
              table.name(),
              Difference.approximate(
                  "every row exists from the start, whatever its entry rule says", "", USE_TABLES));
        }
      }
    }
    if (spec.mode() == Mode.GEO) {
      if (spec.trainers() > 1 && !StepCounter.findAll(flow).isEmpty()) {
        model
            .parameters()
            .keySet()
            .forEach(
                name ->
                    findings.add(
                        name,
                        Difference.approximate(
                            "the rate follows each trainer's own steps",
                            "",
                            "state the schedule in job.yaml")));
      }
      return;
    }
    for (Op op : division.trainer()) {
      op.outputNames().stream()
          .filter(name -> model.parameters().containsKey(name) && !DataNorm.isGradient(op))
          .forEach(
              name ->
                  findings.add(
                      name,
                      Difference.unsupported(
                          op.type()
                              + " changes it on the trainers, where the servers' value would replace that",
                          "",
                          "use geo mode")));
    }
    for (Update update : division.updates()) {
      Collection<String> concerned =
          update.parameters().isEmpty() ? model.parameters().keySet() : update.parameters();
      obstacle(update, model, spec, flow, division)
          .ifPresent(difference -> concerned.forEach(name -> findings.add(name, difference)));
    }
  }

  private static Optional<Difference> obstacle(
      Update update, Model model, JobSpec spec, Dataflow flow, Division division) {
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

  /** Paddle 2 changed how Adam and Lamb correct their bias. The old kernels cannot be told to. */
  static void findNewerRules(Model model, Findings findings) {
    if (model.main().version().orElse(0) < 2_000_000) {
      return;
    }
    Difference difference =
        Difference.approximate(
            "Adam's epsilon counts up to 32 times more on Paddle 1.8.5 in the first thousands of steps, so very small gradients move weights less",
            "",
            "a smaller epsilon narrows the difference; on the tables runtime, dense parameters have none");
    model
        .main()
        .allOps()
        .flatMap(op -> Optimizer.of(op).stream())
        .filter(Optimizer::isAdam)
        .forEach(adam -> findings.add(adam.parameter(), difference));
    Difference uncorrected =
        Difference.approximate(
            "Lamb has no bias correction on Paddle 1.8.5, so in the first thousands of steps its decay weighs otherwise against its gradient",
            "",
            "on the tables runtime, dense parameters keep Paddle 2's Lamb");
    model
        .main()
        .allOps()
        .filter(op -> op.type().equals("lamb"))
        .flatMap(op -> Optimizer.of(op).stream())
        .forEach(lamb -> findings.add(lamb.parameter(), uncorrected));
  }
}
