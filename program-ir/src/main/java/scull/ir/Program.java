package scull.ir;

import com.google.common.base.MoreObjects;
import com.google.common.collect.ImmutableList;
import java.lang.ref.SoftReference;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A Paddle static-graph program. Block 0 runs; the others are run by ops. It is a value like a
 * record, but carries its analyses, for as long as memory allows.
 */
public final class Program {
  /** The revision of one op type's definition. */
  public record OpVersion(String opType, int version) {}

  private final ImmutableList<Block> blocks;
  private final OptionalLong version;
  private final ImmutableList<OpVersion> opVersions;
  private final Residue residue;
  private final Map<Class<?>, SoftReference<Object>> analyses = new ConcurrentHashMap<>();

  /**
   * @param version the saving Paddle's version, as major * 1,000,000 + minor * 1,000 + patch
   * @param opVersions Paddle reads these to decide whether to convert legacy attributes on loading
   */
  public Program(
      ImmutableList<Block> blocks,
      OptionalLong version,
      ImmutableList<OpVersion> opVersions,
      Residue residue) {
    this.blocks = blocks;
    this.version = version;
    this.opVersions = opVersions;
    this.residue = residue;
  }

  public static Program of(List<Block> blocks) {
    return new Program(
        ImmutableList.copyOf(blocks), OptionalLong.empty(), ImmutableList.of(), Residue.NONE);
  }

  public static Program empty() {
    return of(List.of(Block.of(0, Block.NONE, List.of(), List.of())));
  }

  public ImmutableList<Block> blocks() {
    return blocks;
  }

  public OptionalLong version() {
    return version;
  }

  public ImmutableList<OpVersion> opVersions() {
    return opVersions;
  }

  public Residue residue() {
    return residue;
  }

  /** What {@code analyse} gives for this program. There is one analysis of each type. */
  public <T> T analysis(Class<T> type, Function<Program, T> analyse) {
    SoftReference<Object> held = analyses.get(type);
    Object known = held == null ? null : held.get();
    if (known == null) {
      // Outside the map's lock, since one analysis may ask for another.
      known = analyse.apply(this);
      analyses.put(type, new SoftReference<>(known));
    }
    return type.cast(known);
  }

  /** Block 0. */
  public Block root() {
    return blocks.get(0);
  }

  /** The ops of every block. */
  public Stream<Op> allOps() {
    return blocks.size() == 1
        ? root().ops().stream()
        : blocks.stream().flatMap(block -> block.ops().stream());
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

  public Program withRootOps(List<Op> ops) {
    return withRoot(root().withOps(ops));
  }

  public Program withRootVars(List<Var> vars) {
    return withRoot(root().withVars(vars));
  }

  /** This program with each op of every block replaced by what the function gives. */
  public Program mapOps(Function<Op, List<Op>> replace) {
    return withBlocks(
        blocks.stream()
            .map(
                block ->
                    block.withOps(
                        block.ops().stream().flatMap(op -> replace.apply(op).stream()).toList()))
            .toList());
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other == this
        || (other instanceof Program program
            && blocks.equals(program.blocks)
            && version.equals(program.version)
            && opVersions.equals(program.opVersions)
            && residue.equals(program.residue));
  }

  @Override
  public int hashCode() {
    return Objects.hash(blocks, version, opVersions, residue);
  }

  @Override
  public String toString() {
    return MoreObjects.toStringHelper(this)
        .add("blocks", blocks)
        .add("version", version)
        .add("opVersions", opVersions)
        .add("residue", residue)
        .toString();
  }
}
