package scull.ir.limit;

import java.util.List;
import scull.ir.Block;
import scull.ir.Op;
import scull.ir.Program;

/**
 * Bounds a program's size and nesting, so that analyses may recurse into sub-blocks. A reference
 * that points the wrong way is passed over: no analysis runs on a program that has one.
 */
public final class ProgramLimits {
  private ProgramLimits() {}

  /**
   * Takes one pass over the program.
   *
   * @throws scull.ir.diagnostic.UsageException if it is beyond a limit
   */
  public static void require(Program program, String source) {
    List<Block> blocks = program.blocks();
    long ops = 0;
    long variables = 0;
    for (Block block : blocks) {
      ops += block.ops().size();
      variables += block.vars().size();
    }
    requireCounts(blocks.size(), ops, variables, source);
    if (blocks.size() > 1) {
      requireNesting(blocks, source);
    }
  }

  public static void requireCounts(long blocks, long ops, long variables, String source) {
    Limit.BLOCKS.require(blocks, source);
    Limit.OPS.require(ops, source);
    Limit.VARIABLES.require(variables, source);
  }

  private static void requireNesting(List<Block> blocks, String source) {
    int[] levels = new int[blocks.size()];
    long[] visible = new long[blocks.size()];
    long[] runs = new long[blocks.size()];
    runs[0] = 1;
    long links = 0;
    long opRuns = 0;
    for (int index = 0; index < blocks.size(); index++) {
      Block block = blocks.get(index);
      for (int outer : new int[] {block.parent(), block.forwardBlock()}) {
        if (outer >= 0 && outer < index) {
          levels[index] = Math.max(levels[index], levels[outer] + 1);
          visible[index] = Math.min(index, visible[index] + visible[outer] + 1);
        }
      }
      links += visible[index];
      opRuns += runs[index] * block.ops().size();
      Limit.BLOCK_LEVELS.require(levels[index], source);
      Limit.SCOPE_LINKS.require(links, source);
      Limit.OP_RUNS.require(opRuns, source);
      for (Op op : block.ops()) {
        for (int inner : op.subBlocks()) {
          if (inner > index && inner < blocks.size()) {
            levels[inner] = Math.max(levels[inner], levels[index] + 1);
            runs[inner] = Math.min(Limit.OP_RUNS.most() + 1, runs[inner] + runs[index]);
          }
        }
      }
    }
  }
}
