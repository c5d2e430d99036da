package scull.report.diff;

import com.google.common.collect.ImmutableList;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import scull.ir.Op;

/** Which op of one block is which op of another. Each round takes what the stricter ones left. */
final class Pairing {
  static final int NONE = -1;

  private final List<Op> before;
  private final List<Op> after;
  private final int[] inAfter;
  private final int[] inBefore;

  Pairing(List<Op> before, List<Op> after) {
    this.before = before;
    this.after = after;
    this.inAfter = new int[before.size()];
    this.inBefore = new int[after.size()];
    Arrays.fill(inAfter, NONE);
    Arrays.fill(inBefore, NONE);
    pairBy(op -> Fields.of(op).key());
    pairBy(op -> List.of(op.type(), sorted(op.outputNames()), sorted(op.inputNames())));
    pairBy(op -> List.of(op.type(), sorted(op.outputNames())));
    // To read nothing is no likeness.
    pairBy(
        op ->
            List.of(
                op.type(), sorted(op.inputNames().isEmpty() ? op.outputNames() : op.inputNames())));
    pairBy(op -> op.outputNames().isEmpty() ? op.type() : sorted(op.outputNames()));
  }

  List<Op> before() {
    return before;
  }

  List<Op> after() {
    return after;
  }

  /** Whether only one of a paired op of A and its partner writes the variable. */
  boolean gainsOrLoses(String name, int op) {
    return op != NONE
        && before.get(op).outputNames().contains(name)
            != after.get(inAfter[op]).outputNames().contains(name);
  }

  int inAfter(int op) {
    return inAfter[op];
  }

  int inBefore(int op) {
    return inBefore[op];
  }

  private void pairBy(Function<Op, Object> key) {
    Map<Object, Deque<Integer>> waiting = new HashMap<>();
    for (int op = 0; op < inBefore.length; op++) {
      if (inBefore[op] == NONE) {
        waiting.computeIfAbsent(key.apply(after.get(op)), unused -> new ArrayDeque<>(1)).add(op);
      }
    }
    for (int op = 0; op < inAfter.length; op++) {
      Deque<Integer> alike = inAfter[op] == NONE ? waiting.get(key.apply(before.get(op))) : null;
      if (alike != null && !alike.isEmpty()) {
        inAfter[op] = alike.remove();
        inBefore[inAfter[op]] = op;
      }
    }
  }

  private static List<String> sorted(List<String> names) {
    return ImmutableList.sortedCopyOf(names);
  }
}
