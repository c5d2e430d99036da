package scull.job.worker;

import com.google.common.collect.ImmutableSet;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.Var;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Wording;
import scull.job.worker.WorkerFacts.SparseFacts;
import scull.plan.spec.JobSpec;
import scull.plan.spec.WorkerFit;
import scull.plan.spec.WorkerSpec;
import scull.serialization.trainer.Worker;

/** Checks a worker's options against the trainer's program. */
record WorkerChecks(JobSpec spec, WorkerFacts facts, Diagnostics diagnostics) {
  private static final DiagnosticType UNKNOWN_NAME =
      DiagnosticType.error("worker-option", "worker.%s names \"%s\", which is not %s", "%4$s");
  private static final DiagnosticType OPS_SKIPPED =
      DiagnosticType.warning(
          "worker-skips-ops",
          "worker.%s leaves out every op of type %s, so the job does not train as written",
          "remove %1$s, unless that is what you want");
  private static final DiagnosticType NOTHING_SKIPPED =
      DiagnosticType.warning(
          "worker-skips-nothing", "no op's type contains \"%s\", from worker.skip_ops", "%2$s");

  void check(WorkerSpec worker) {
    if (worker instanceof WorkerSpec.Hogwild hogwild) {
      checkLoop(hogwild.loop());
    } else if (worker instanceof WorkerSpec.DownpourLite lite) {
      checkLoop(lite.loop());
    } else if (worker instanceof WorkerSpec.DownpourSgd sgd) {
      checkLoop(sgd.loop());
      checkNames(
          "conditional_pushes",
          sgd.conditionalPushes().values().stream().map(String::valueOf).toList(),
          "the id of a dense table that the trainer updates",
          facts.dense().stream()
              .filter(table -> !table.gradients().isEmpty())
              .map(table -> Integer.toString(table.id()))
              .toList());
    } else if (worker instanceof WorkerSpec.DownpourSgdOpt opt) {
      checkLoop(opt.loop());
      List<String> tables = facts.sparse().stream().map(SparseFacts::name).toList();
      checkNames("local_tables", opt.localTables(), "a sparse table on the servers", tables);
      checkNames("async_tables", opt.asyncTables(), "a sparse table on the servers", tables);
    }
  }

  private void checkLoop(WorkerSpec.Loop loop) {
    checkNames(
        "stat_vars",
        loop.statVars(),
        "a persistable variable of the trainer's program",
        facts.main().root().vars().stream().filter(Var::persistable).map(Var::name).toList());
    if (!WorkerFit.runs(spec)) {
      return;
    }
    // The worker sees only block 0: an op inside a loop or a branch always runs.
    List<String> types = facts.main().root().ops().stream().map(Op::type).distinct().toList();
    reportSkipped("infer", loop.infer() ? Worker.Loop.INFERENCE_SKIPS : List.of(), types);
    reportSkipped("skip_ops", loop.skipOps(), types);
    for (String part : loop.skipOps()) {
      if (matching(List.of(part), types).findAny().isEmpty()) {
        diagnostics.report(
            NOTHING_SKIPPED
                .with(part, Wording.suggestion(part, types))
                .at(spec.location("worker", "skip_ops")));
      }
    }
  }

  private void reportSkipped(String option, List<String> parts, List<String> types) {
    List<String> skipped = matching(parts, types).toList();
    if (!skipped.isEmpty()) {
      diagnostics.report(
          OPS_SKIPPED.with(option, Wording.list(skipped)).at(spec.location("worker", option)));
    }
  }

  private static Stream<String> matching(List<String> parts, List<String> types) {
    return types.stream().filter(type -> parts.stream().anyMatch(type::contains));
  }

  private void checkNames(
      String option, List<String> names, String kind, Collection<String> known) {
    Set<String> choices = ImmutableSet.copyOf(known);
    names.stream()
        .filter(name -> !choices.contains(name))
        .limit(Wording.MOST_SUGGESTIONS)
        .forEach(
            name ->
                diagnostics.report(
                    UNKNOWN_NAME
                        .with(option, name, kind, Wording.suggestion(name, known))
                        .at(spec.location("worker", option))));
  }
}
