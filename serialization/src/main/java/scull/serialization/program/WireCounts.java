package scull.serialization.program;

import java.io.IOException;
import scull.ir.limit.Limit;
import scull.ir.limit.ProgramLimits;
import scull.serialization.proto.FrameworkProto.BlockDesc;
import scull.serialization.proto.FrameworkProto.ProgramDesc;

/**
 * Counts a binary program's blocks, ops and variables before any is decoded. An empty op takes two
 * bytes in the file, and many times that in memory.
 */
final class WireCounts {
  private static final int SMALLEST_MESSAGE = 2;

  private WireCounts() {}

  static void requireWithinLimits(byte[] content, String source) {
    if (content.length <= SMALLEST_MESSAGE * Limit.BLOCKS.most()) {
      return;
    }
    long blocks = 0;
    long ops = 0;
    long variables = 0;
    WireReader program = new WireReader(content, 0, content.length);
    try {
      while (program.next()) {
        if (!program.isBytes(ProgramDesc.BLOCKS_FIELD_NUMBER)) {
          program.skip();
          continue;
        }
        ProgramLimits.requireCounts(++blocks, ops, variables, source);
        for (WireReader block = program.message(); block.next(); block.skip()) {
          ops += block.isBytes(BlockDesc.OPS_FIELD_NUMBER) ? 1 : 0;
          variables += block.isBytes(BlockDesc.VARS_FIELD_NUMBER) ? 1 : 0;
          ProgramLimits.requireCounts(blocks, ops, variables, source);
        }
      }
    } catch (IOException ignored) {
      // The decoder stops at the same place, and can say what is wrong.
    }
  }
}
