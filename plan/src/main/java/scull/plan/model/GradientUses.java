package scull.plan.model;

import java.util.BitSet;
import java.util.HashSet;
import java.util.OptionalInt;
import java.util.Set;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.BasicOps;
import scull.ir.op.Optimizer;
import scull.ir.op.Slots;

/** Finds the ops, other than gradient ops, that work on the gradient of a parameter. */
final class GradientUses {
  private final Dataflow flow;
  private final BitSet uses = new BitSet();

  /** The ops that some gradient op has to wait for. */
  private final BitSet early = new BitSet();

  static GradientUses of(Dataflow flow) {
    return flow.program().analysis(GradientUses.class, unused -> new GradientUses(flow));
  }

  private GradientUses(Dataflow flow) {
    this.flow = flow;
    Set<String> derived = new HashSet<>();
    Set<String> gradients = new HashSet<>();
    flow.program().root().vars().stream()
        .filter(var -> var.is(Var.Flag.PARAMETER))
        .forEach(var -> gradients.add(Slots.gradientOf(var.name())));
    for (int index = 0; index < flow.size(); index++) {
      Op op = flow.op(index);
      boolean readsGradient = flow.reads(index).stream().anyMatch(derived::contains);
      // Paddle's error clipping gives its ops the backward role.
      if (op.role().isBackward() && !(readsGradient && BasicOps.clips(op))) {
        gradients.addAll(op.texts(Op.ROLE_VARS));
        flow.writes(index).stream().filter(gradients::contains).forEach(derived::add);
      } else if (readsGradient) {
        uses.set(index);
        flow.writes(index).stream().filter(name -> !flow.isPersistable(name)).forEach(derived::add);
      }
    }
    int first = uses.isEmpty() ? flow.size() : uses.nextSetBit(0);
    for (int index = flow.size() - 1; index > first; index--) {
      if (early.get(index) || (flow.op(index).role().isBackward() && !uses.get(index))) {
        flow.dependencies(index).forEach(dependency -> early.set(dependency.op()));
      }
    }
  }

  /** The first that must run before the last gradient is known, as with two calls of minimize. */
  OptionalInt firstEarly() {
    return uses.stream().filter(early::get).findFirst();
  }

  /**
   * Those that the model's own code puts between the gradients and the weights. They lack a role.
   */
  BitSet unmarked() {
    BitSet found = new BitSet();
    uses.stream()
        .filter(op -> !early.get(op) && !Optimizer.isUpdate(flow.op(op)))
        .forEach(found::set);
    if (!found.isEmpty()) {
      BitSet updates = new BitSet();
      IntStream.range(0, flow.size()).filter(this::reachesWeights).forEach(updates::set);
      found.and(flow.withSources(updates));
    }
    return found;
  }

  private boolean reachesWeights(int op) {
    return Optimizer.changesWeights(flow.op(op))
        || flow.writes(op).stream()
            .flatMap(name -> flow.var(name).stream())
            .anyMatch(var -> var.is(Var.Flag.PARAMETER));
  }
}
