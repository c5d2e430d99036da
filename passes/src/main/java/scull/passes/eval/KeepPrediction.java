package scull.passes.eval;

import com.google.common.collect.ImmutableSet;
import java.util.List;
import scull.ir.Op;
import scull.ir.Value;
import scull.ir.op.Lookup;
import scull.ir.op.Optimizer;
import scull.ir.op.RemoteOps;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.passes.prune.PruneDeadOps;

/**
 * Turns a training program into one that only computes some results, with every op in test mode.
 *
 * <pre>
 * a = dropout(X: x) {is_test: false}
 * loss = mean(X: a)                    =>   a = dropout(X: x) {is_test: true}
 * a@GRAD = mean_grad(...)                   loss = mean(X: a)
 * </pre>
 */
public record KeepPrediction(ImmutableSet<String> results) implements RolePass {
  @Override
  public Role apply(Role role) {
    List<Op> forward =
        role.main().root().ops().stream()
            .filter(op -> !op.role().isBackward() && !Optimizer.changesWeights(op))
            .toList();
    return role.withMain(
        PruneDeadOps.slice(role.main().withRootOps(forward), results)
            .mapOps(op -> List.of(inTestMode(op))));
  }

  private static Op inTestMode(Op op) {
    boolean hasMode = op.attribute(RemoteOps.IS_TEST).isPresent() && Lookup.forward(op).isEmpty();
    return hasMode ? op.with(RemoteOps.IS_TEST, Value.of(true)) : op;
  }
}
