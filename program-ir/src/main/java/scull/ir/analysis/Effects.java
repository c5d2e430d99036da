package scull.ir.analysis;

import com.google.common.collect.ImmutableSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.op.RemoteOps;

/** The variables that an op or a block reads and writes, with those of the blocks that it runs. */
record Effects(ImmutableSet<String> reads, ImmutableSet<String> writes) {
  /** What each sub-block does outside itself, by its index. */
  static Effects[] ofBlocks(Program program) {
    Effects[] ofBlocks = new Effects[program.blocks().size()];
    // An op only runs blocks after its own, so going backwards meets inner blocks first.
    for (int index = ofBlocks.length - 1; index > 0; index--) {
      ofBlocks[index] = of(program.blocks().get(index), ofBlocks, Scopes.of(program));
    }
    return ofBlocks;
  }

  /** Whether the op does more than its slots say. */
  static boolean exceedSlots(Op op, Effects[] ofBlocks) {
    return op.type().equals(RemoteOps.PUSH) || (ofBlocks.length > 1 && !op.subBlocks().isEmpty());
  }

  static Effects of(Op op, Effects[] ofBlocks) {
    List<String> reads = op.inputNames();
    List<String> writes = op.outputNames();
    if (op.type().equals(RemoteOps.PUSH)) {
      reads.addAll(writes);
    }
    for (int block : ofBlocks.length == 1 ? List.<Integer>of() : op.subBlocks()) {
      reads.addAll(ofBlocks[block].reads());
      writes.addAll(ofBlocks[block].writes());
    }
    return new Effects(ImmutableSet.copyOf(reads), ImmutableSet.copyOf(writes));
  }

  private static Effects of(Block block, Effects[] ofBlocks, Scopes scopes) {
    Set<String> reads = new LinkedHashSet<>();
    Set<String> writes = new LinkedHashSet<>();
    for (Op op : block.ops()) {
      Effects inner = of(op, ofBlocks);
      reads.addAll(inner.reads());
      writes.addAll(inner.writes());
    }
    reads.removeIf(name -> scopes.isPrivate(block.index(), name));
    writes.removeIf(name -> scopes.isPrivate(block.index(), name));
    return new Effects(ImmutableSet.copyOf(reads), ImmutableSet.copyOf(writes));
  }
}
