package scull.serialization.program;

import com.google.protobuf.CodedInputStream;
import java.io.IOException;
import scull.ir.limit.Limit;
import scull.ir.limit.ProgramLimits;

/**
 * Counts a binary program's blocks, ops and variables before any is decoded. An empty op takes two
 * bytes in the file, and many times that in memory.
 */
final class WireCounts {
  private static final int BLOCK_TAG = 0x0a;
  private static final int VARIABLE_TAG = 0x1a;
  private static final int OP_TAG = 0x22;
  private static final int SMALLEST_MESSAGE = 2;

  private WireCounts() {}

  static void requireWithinLimits(byte[] content, String source) {
    if (content.length <= SMALLEST_MESSAGE * Limit.BLOCKS.most()) {
      return;
    }
    long blocks = 0;
    long ops = 0;
    long variables = 0;
    CodedInputStream in = CodedInputStream.newInstance(content);
    try {
      for (int tag = in.readTag(); tag != 0; tag = in.readTag()) {
        if (tag != BLOCK_TAG) {
          in.skipField(tag);
          continue;
        }
        int outer = in.pushLimit(in.readRawVarint32());
        ProgramLimits.requireCounts(++blocks, ops, variables, source);
        for (int field = in.readTag(); field != 0; field = in.readTag()) {
          ops += field == OP_TAG ? 1 : 0;
          variables += field == VARIABLE_TAG ? 1 : 0;
          ProgramLimits.requireCounts(blocks, ops, variables, source);
          in.skipField(field);
        }
        in.popLimit(outer);
      }
    } catch (IOException ignored) {
      // The decoder stops at the same place, and can say what is wrong.
    }
  }
}
