package scull.passes.sync;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.analysis.Dataflow;
import scull.ir.op.DataNorm;
import scull.ir.op.Optimizer;
import scull.plan.Names;
import scull.plan.ProgramPlan;

/**
 * A value of the compute segment that the update needs, and how trainers combine their versions.
 */
public record Exchange(String name, Combination combination) {
  /** How the trainers' values become one. */
  public enum Combination {
    /** A gradient. Sparse rows are joined, which adds them. */
    SUM,
    /** Lists of ids or of their rows. */
    JOIN,
    /** Anything else is taken from the first trainer that has a batch, so that all stay alike. */
    FIRST
  }

  /** The exchanges of a program that {@link SplitSyncStep} has segmented, in a stable order. */
  public static ImmutableList<Exchange> findAll(Program program, Names names) {
    Dataflow flow = Dataflow.of(program);
    Map<String, Exchange> found = new LinkedHashMap<>();
    for (int op = 0; op < flow.size(); op++) {
      if (!Segment.UPDATE.holds(flow.op(op))) {
        continue;
      }
      for (String name : flow.reads(op)) {
        int writer = flow.before(op, name).writer();
        boolean computed =
            writer == Dataflow.ENTRY ? flow.isFeed(name) : Segment.COMPUTE.holds(flow.op(writer));
        if (computed && flow.tensor(name).isPresent()) {
          boolean gradient =
              writer != Dataflow.ENTRY
                  && !DataNorm.carries(flow.op(writer), name)
                  && (flow.op(writer).role().isBackward() || isGradientOf(flow.op(op), name));
          found.putIfAbsent(
              name,
              new Exchange(
                  name,
                  names.isJoinedAcrossTrainers(name)
                      ? Combination.JOIN
                      : gradient ? Combination.SUM : Combination.FIRST));
        }
      }
    }
    return ImmutableList.copyOf(found.values());
  }

  /**
   * For each list of which a trainer needs only the rows of the keys that it updates, the list of
   * those keys. A gradient that is merged for a norm is needed whole.
   */
  public static ImmutableMap<String, String> dealt(ProgramPlan plan) {
    ImmutableMap.Builder<String, String> keys = ImmutableMap.builder();
    Names names = plan.names();
    plan.pushes()
        .forEach(
            (table, push) -> {
              if (plan.splitsBatches() && push.training().filter(it -> !it.merged()).isPresent()) {
                Stream.of(names.batchIds(table), names.batchRows(table), names.batchCounts(table))
                    .forEach(list -> keys.put(list, names.batchIds(table)));
              }
            });
    return keys.buildOrThrow();
  }

  private static boolean isGradientOf(Op op, String name) {
    return Optimizer.of(op).filter(optimizer -> optimizer.gradient().equals(name)).isPresent();
  }
}
