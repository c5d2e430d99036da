package scull.passes.eval;

import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Iterables;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.Program;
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
    Program main = role.main();
    List<Op> ops = main.root().ops();
    // A loss may itself need a gradient, as in adversarial training. Nothing needs a later one.
    int end =
        ops.size() - Math.max(0, Iterables.indexOf(main.root().ops().reverse(), this::givesResult));
    List<Op> candidates =
        IntStream.range(0, ops.size())
            .filter(
                op ->
                    !Optimizer.changesWeights(ops.get(op))
                        && (op < end || !ops.get(op).role().isBackward()))
            .mapToObj(ops::get)
            .toList();
    return role.withMain(
        PruneDeadOps.slice(main.withRootOps(candidates), results)
            .mapOps(op -> List.of(inTestMode(op))));
  }

  private boolean givesResult(Op op) {
    return !op.role().isBackward() && !Collections.disjoint(op.distinctOutputs(), results);
  }

  private static Op inTestMode(Op op) {
    boolean hasMode = op.attribute(RemoteOps.IS_TEST).isPresent() && Lookup.forward(op).isEmpty();
    return hasMode ? op.with(RemoteOps.IS_TEST, Value.of(true)) : op;
  }
}
