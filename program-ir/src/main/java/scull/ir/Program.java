package scull.ir;

import com.google.common.collect.ImmutableList;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.Stream;

/**
 * A Paddle static-graph program. Block 0 runs; the others are run by ops.
 *
 * @param version the saving Paddle's version, as major * 1,000,000 + minor * 1,000 + patch
 * @param opVersions Paddle reads these to decide whether to convert legacy attributes on loading
 */
public record Program(
    ImmutableList<Block> blocks,
    OptionalLong version,
    ImmutableList<OpVersion> opVersions,
    Residue residue) {
  /** The revision of one op type's definition. */
  public record OpVersion(String opType, int version) {}

  public static Program of(List<Block> blocks) {
    return new Program(
        ImmutableList.copyOf(blocks), OptionalLong.empty(), ImmutableList.of(), Residue.NONE);
  }

  public static Program empty() {
    return of(List.of(Block.of(0, Block.NONE, List.of(), List.of())));
  }

  /** Block 0. */
  public Block root() {
    return blocks.get(0);
  }

  /** The ops of every block. */
  public Stream<Op> allOps() {
    return blocks.stream().flatMap(block -> block.ops().stream());
  }

  public Program withBlocks(List<Block> newBlocks) {
    return new Program(ImmutableList.copyOf(newBlocks), version, opVersions, residue);
  }

  public Program withRoot(Block root) {
    // The same program keeps its analyses.
    if (root.equals(root())) {
      return this;
    }
    List<Block> changed = new ArrayList<>(blocks);
    changed.set(0, root);
    return withBlocks(changed);
  }
}
