package scull.plan.model;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.Set;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.DataNorm;
import scull.ir.op.Lookup;
import scull.ir.op.Optimizer;

/**
 * A weight that every trainer must agree on.
 *
 * @param updates the ops that change it; none if it is frozen
 * @param summaryDecay present for a running statistic of data_norm, which is accumulated
 */
public record Parameter(
    String name, TensorType type, ImmutableList<Integer> updates, OptionalDouble summaryDecay) {
  public boolean isTrained() {
    return !updates.isEmpty();
  }

  public boolean isSummary() {
    return summaryDecay.isPresent();
  }

  /** The parameters of a program, in the order of their declarations. */
  public static ImmutableMap<String, Parameter> findAll(Dataflow flow, Dataflow startup) {
    Map<String, Double> summaries = new HashMap<>();
    Set<String> tables = new HashSet<>();
    flow.program()
        .allOps()
        .forEach(
            op -> {
              DataNorm.forward(op)
                  .ifPresent(
                      norm -> norm.statistics().forEach(name -> summaries.put(name, norm.decay())));
              Lookup.forward(op).ifPresent(lookup -> tables.add(lookup.table()));
            });
    Map<String, Parameter> found = new LinkedHashMap<>();
    for (Var var : flow.program().root().vars()) {
      String name = var.name();
      if (!var.persistable() || var.tensor().isEmpty() || StepCounter.isOne(flow, name)) {
        continue;
      }
      ImmutableList<Integer> updates =
          flow.writers(name).stream()
              .filter(op -> Optimizer.changesWeights(flow.op(op)))
              .collect(toImmutableList());
      boolean usedByModel =
          flow.readers(name).stream().anyMatch(op -> !Optimizer.isUpdate(flow.op(op)));
      boolean isParameter =
          updates.isEmpty()
              ? usedByModel
                  && isConstant(flow, name)
                  && (var.is(Var.Flag.PARAMETER) || tables.contains(name) || startup.isDrawn(name))
              : usedByModel
                  || updates.stream()
                      .flatMap(op -> Optimizer.of(flow.op(op)).stream())
                      .anyMatch(optimizer -> optimizer.parameter().equals(name));
      if (isParameter) {
        Double decay = summaries.get(name);
        found.put(
            name,
            new Parameter(
                name,
                var.tensor().orElseThrow(),
                updates,
                decay == null || updates.isEmpty()
                    ? OptionalDouble.empty()
                    : OptionalDouble.of(decay)));
      }
    }
    return ImmutableMap.copyOf(found);
  }

  /** The gradient op of data_norm lists the statistics as outputs, but on a CPU leaves them be. */
  private static boolean isConstant(Dataflow flow, String name) {
    return flow.writers(name).stream().allMatch(op -> DataNorm.carries(flow.op(op), name));
  }
}
