package scull.plan.classic;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import java.util.List;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.BasicOps;
import scull.ir.op.Optimizer;

/**
 * Update ops that must run together, because they share values.
 *
 * @param parameters those that the ops touch; a frozen one is an update without ops
 * @param gradients what the trainers must send
 * @param own every variable of block 0 that these ops use and no other update does
 * @param shared the rates and constants that they only read
 */
public record Update(
    ImmutableList<Op> ops,
    ImmutableList<String> parameters,
    ImmutableList<String> gradients,
    ImmutableSet<String> own,
    ImmutableSet<String> shared) {
  /** Whether its optimizer treats a row with a zero gradient otherwise than an absent row. */
  public boolean tellsZeroFromAbsent(Dataflow flow) {
    return ops.stream()
        .flatMap(op -> Optimizer.of(op).stream())
        .anyMatch(
            optimizer ->
                optimizer.isLazy()
                    || (optimizer.isNewerAdam(flow.program())
                        && flow.var(optimizer.gradient()).filter(Var::isSparse).isPresent()));
  }

  static Update frozen(String parameter) {
    return new Update(
        ImmutableList.of(),
        ImmutableList.of(parameter),
        ImmutableList.of(),
        ImmutableSet.of(parameter),
        ImmutableSet.of());
  }

  /** What a geo server does: it adds each trainer's change to the parameter. */
  static Update adding(String parameter, String change) {
    Op sum = BasicOps.sum(List.of(parameter, change), parameter).withRole(OpRole.OPTIMIZE);
    return new Update(
        ImmutableList.of(sum),
        ImmutableList.of(parameter),
        ImmutableList.of(change),
        ImmutableSet.of(parameter, change),
        ImmutableSet.of());
  }
}
