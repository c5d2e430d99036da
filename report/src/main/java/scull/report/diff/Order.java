package scull.report.diff;

import com.google.common.collect.Sets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.IntPredicate;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;

/**
 * The part of a block's order that has meaning: for each variable that an op touches, the op that
 * wrote it last. Unlike {@code Dataflow}, this covers every block, and ill-formed programs too.
 */
final class Order {
  /** Stands for all that an op does outside its slots, such as to send or draw a random number. */
  static final String EFFECTS = "";

  private record Access(Set<String> reads, Set<String> writes) {}

  private final Program program;
  private final Map<Integer, Access> ofBlocks = new HashMap<>();

  Order(Program program) {
    this.program = program;
    // An op only runs blocks after its own, so going backwards meets inner blocks first.
    for (int index = program.blocks().size() - 1; index > 0; index--) {
      Block block = program.blocks().get(index);
      Access all = new Access(new HashSet<>(), new HashSet<>());
      for (Op op : block.ops()) {
        Access inner = access(op);
        all.reads().addAll(inner.reads());
        all.writes().addAll(inner.writes());
      }
      for (Var own : block.vars()) {
        all.reads().remove(own.name());
        all.writes().remove(own.name());
      }
      ofBlocks.put(index, all);
    }
  }

  /**
   * For each op that counts, the last earlier one that counts and wrote each of its variables.
   *
   * @return maps that leave out the variables that no such op wrote
   */
  List<Map<String, Integer>> lastWriters(int block, IntPredicate counts) {
    List<Map<String, Integer>> all = new ArrayList<>();
    Map<String, Integer> last = new HashMap<>();
    for (Op op : program.blocks().get(block).ops()) {
      int index = all.size();
      Map<String, Integer> seen = new TreeMap<>();
      if (counts.test(index)) {
        Access access = access(op);
        for (String name : Sets.union(access.reads(), access.writes())) {
          Optional.ofNullable(last.get(name)).ifPresent(writer -> seen.put(name, writer));
        }
        access.writes().forEach(name -> last.put(name, index));
      }
      all.add(seen);
    }
    return all;
  }

  Set<String> touched(Op op) {
    Access access = access(op);
    return Sets.union(access.reads(), access.writes());
  }

  private Access access(Op op) {
    Access access = new Access(new HashSet<>(op.inputNames()), new HashSet<>(op.outputNames()));
    for (int block : op.subBlocks()) {
      Access inner = ofBlocks.get(block);
      if (inner != null) {
        access.reads().addAll(inner.reads());
        access.writes().addAll(inner.writes());
      }
    }
    if (hasEffects(op)) {
      access.writes().add(EFFECTS);
    }
    return access;
  }

  private static boolean hasEffects(Op op) {
    return OpTraits.has(op, OpTraits.Trait.RANDOM)
        || !(OpTraits.isPure(op) || Optimizer.of(op).isPresent());
  }
}
