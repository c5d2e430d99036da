package scull.verify.symbolic;

import java.util.List;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.diagnostic.SourceLine;

/** An op, and where it stands. */
public record Site(String file, int block, int index, Op op) {
  public static List<Site> ofBlock(String file, Program program, int block) {
    List<Op> ops = program.blocks().get(block).ops();
    return IntStream.range(0, ops.size())
        .mapToObj(index -> new Site(file, block, index, ops.get(index)))
        .toList();
  }

  /** Such as {@code trainer/main.pb, op 3 (mul), built at net.py:42}. */
  public String describe() {
    return file + (block == 0 ? "" : ", block " + block) + ", " + SourceLine.describe(index, op);
  }
}
