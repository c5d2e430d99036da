package scull.passes.sync;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.batch.BatchAnalysis;
import scull.ir.batch.Total;
import scull.ir.edit.Edit;
import scull.ir.op.IdGuard;
import scull.ir.op.OverTrainers;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.plan.ProgramPlan;

/**
 * Has sync trainers combine each sum and mean over the batch before they use it. Every part of the
 * loss then counts as it would in the combined batch, and every trainer computes that batch's loss.
 *
 * <pre>
 * m = mean(X: kept)                      m = mean(X: kept) {scull_unless_empty: "kept"}
 *                                        Out: m, Share: s = mean_over_trainers(X: m, Elements: kept)
 * ...                               =>   ...
 *                                        m@GRAD = sum_over_trainers(X: m@GRAD, Share: s)
 * kept@GRAD = mean_grad(m@GRAD)          kept@GRAD = mean_grad(m@GRAD) {scull_unless_empty: "kept"}
 * </pre>
 *
 * Each trainer holds a part of a total's gradient, so those are added up too. A loss that is a
 * plain mean or sum needs none of this, and costs no further meeting.
 */
public record CombineTotals(ProgramPlan plan) implements RolePass {
  @Override
  public Role apply(Role role) {
    if (!plan.splitsBatches()) {
      return role;
    }
    BatchAnalysis analysis = plan.batchUse().analysis();
    Dataflow flow = Dataflow.of(role.main());
    Edit edit = new Edit(role.main(), plan.names().prefix());
    Map<String, Total> totals = new HashMap<>();
    Map<String, String> shares = new HashMap<>();
    for (Total total : analysis.totals()) {
      for (int writer : flow.writers(total.name())) {
        totals.put(total.name(), total);
        String share =
            total.weight() == Total.Weight.ELEMENTS
                ? edit.temporary("share", TensorType.of(DataType.FLOAT64))
                : "";
        shares.put(total.name(), share);
        edit.insertAfter(writer, List.of(total.combination(share)));
      }
    }
    for (int index = 0; index < flow.size(); index++) {
      Op op = flow.op(index);
      for (String gradient : op.distinctInputs()) {
        Total total = Total.differentiatedBy(op, gradient, totals).orElse(null);
        if (total != null) {
          Op sum = total.gradientCombination(gradient, shares.getOrDefault(total.name(), ""));
          edit.insertBefore(index, List.of(sum.withRole(op.role())));
        }
      }
      String guard =
          IdGuard.of(op)
              .filter(check -> !analysis.guards().byOutput().isEmpty())
              .map(IdGuard::ids)
              .or(() -> analysis.guards().of(op))
              .orElse(null);
      // Zeros in place of a sparse gradient would move every row.
      if (guard != null
          && op.outputNames().stream()
              .flatMap(name -> flow.var(name).stream())
              .noneMatch(Var::isSparse)) {
        edit.replace(index, List.of(OverTrainers.unlessEmpty(op, guard)));
      }
    }
    return role.withMain(edit.apply());
  }
}
