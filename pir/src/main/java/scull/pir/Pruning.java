package scull.pir;

import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import scull.ir.Op;
import scull.ir.Var;
import scull.pir.lower.Lowering;

/** Tells which of the ops that were written the program needs. */
final class Pruning {
  private Pruning() {}

  /** The ops that lead to these variables, or that have an effect of their own. */
  static List<Op> keep(Lowering lowering, Set<String> wanted) {
    Set<String> needed = new HashSet<>(wanted);
    List<Op> kept = new ArrayList<>();
    for (Op op : Lists.reverse(lowering.ops())) {
      if (!Collections.disjoint(needed, op.outputNames()) || hasEffect(lowering, op)) {
        kept.add(op);
        needed.addAll(op.inputNames());
      }
    }
    return Lists.reverse(kept);
  }

  /** The variables that follow from an op that was refused. */
  static Set<String> unavailable(Lowering lowering) {
    Set<String> names = new HashSet<>();
    for (Op op : lowering.ops()) {
      if (lowering.refusalOf(op).isPresent() || !Collections.disjoint(names, op.inputNames())) {
        names.addAll(op.outputNames());
      }
    }
    return names;
  }

  private static boolean hasEffect(Lowering lowering, Op op) {
    return op.type().equals("print")
        || op.outputNames().stream()
            .anyMatch(name -> lowering.var(name).filter(Var::persistable).isPresent())
        || lowering.refusalOf(op).filter(Lowering.Refused::mayHaveEffect).isPresent();
  }
}
