package scull.plan.model;

import com.google.common.collect.ImmutableSet;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.op.AlongAxes;
import scull.ir.op.BasicOps;
import scull.ir.op.OpTraits;
import scull.ir.op.OpTraits.Trait;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;

/**
 * Follows ops in order, and finds those that let a sample's result depend on the rest of its batch.
 */
final class SampleMixing {
  static final String REDUCES = "reduces each trainer's own batch";

  /** Beside the element-wise arithmetic, the ops that can set every sample against every other. */
  private static final ImmutableSet<String> PAIRING =
      ImmutableSet.of(
          "einsum",
          "matmul",
          "matmul_v2",
          "equal",
          "not_equal",
          "less_than",
          "less_equal",
          "greater_than",
          "greater_equal");

  private final Dataflow flow;
  private final BatchAxes axes;

  /** What follows from the values in the data, and not only from its size. */
  private final Set<String> fromSamples = new HashSet<>();

  /** Several batches, one below the other, as when towers share their layers. */
  private final Set<String> stacked = new HashSet<>();

  SampleMixing(Dataflow flow, List<Feed> feeds, BatchAxes axes) {
    this.flow = flow;
    this.axes = axes;
    feeds.forEach(feed -> fromSamples.add(feed.name()));
  }

  /** Takes note of what an op writes, after {@link #how} was asked of it. */
  void pass(int index) {
    Op op = flow.op(index);
    Set<String> reads = flow.reads(index);
    if (!OpTraits.has(op, Trait.READS_SHAPE) && reads.stream().anyMatch(fromSamples::contains)) {
      fromSamples.addAll(flow.writes(index));
    }
    boolean staysStacked =
        reads.stream().anyMatch(stacked::contains)
            && AlongAxes.of(op).filter(this::unstacks).isEmpty();
    if (staysStacked || BasicOps.joinsRows(op)) {
      stacked.addAll(flow.writes(index));
    }
  }

  /**
   * Empty if the op keeps the samples apart.
   *
   * @param readsSize whether one of its inputs follows from the size of the batch alone
   */
  Optional<String> how(Op op, boolean readsSize) {
    List<String> batches = op.inputNames().stream().filter(fromSamples::contains).toList();
    boolean broadcasts = op.type().startsWith("elementwise_");
    if (OpTraits.has(op, Trait.MIXES_BATCH)
        && !op.flag("use_global_stats")
        && !op.flag(RemoteOps.IS_TEST)) {
      return Optional.of("works on each trainer's own batch");
    }
    if (comparesSamples(op)
        || ((broadcasts || PAIRING.contains(op.type())) && axes.doubles(op, batches))) {
      return Optional.of("compares the samples of each trainer's own batch");
    }
    if (AlongAxes.of(op).filter(this::runsAlongBatch).isPresent()) {
      return Optional.of("works across the samples of each trainer's own batch");
    }
    if (readsSize
        && !batches.isEmpty()
        && (broadcasts || op.type().equals("scale"))
        && givesRealNumbers(op)) {
      return Optional.of("computes with the size of each trainer's own batch");
    }
    // These keep every sample, but may be declared with the batch size of a constant beside them.
    boolean keepsSamples =
        broadcasts
            || OpTraits.has(op, Trait.REARRANGES)
            || OpTraits.has(op, Trait.SELECTS)
            || OpTraits.has(op, Trait.READS_SHAPE)
            || !op.subBlocks().isEmpty();
    return !keepsSamples && !batches.isEmpty() && axes.vanishes(op, batches)
        ? Optional.of(REDUCES)
        : Optional.empty();
  }

  /** A product of two batches, as with in-batch negatives, has the batch size as both extents. */
  private boolean comparesSamples(Op op) {
    return op.type().startsWith("matmul")
        && op.inputNames().stream()
            .allMatch(
                name ->
                    fromSamples.contains(name)
                        && flow.tensor(name).filter(type -> type.rank() == 2).isPresent());
  }

  /** Positions that come from the data are taken to point into their own sample. */
  private boolean runsAlongBatch(AlongAxes op) {
    return fromSamples.contains(op.input())
        && axes.isWorkedAlong(op)
        && !unstacks(op)
        && op.index().filter(fromSamples::contains).isEmpty();
  }

  private boolean unstacks(AlongAxes op) {
    return op.cuts() && stacked.contains(op.input()) && axes.isWorkedAlong(op);
  }

  private boolean givesRealNumbers(Op op) {
    return op.firstOutput(Slots.OUT)
        .flatMap(flow::tensor)
        .filter(type -> type.dataType() != DataType.INT32 && type.dataType() != DataType.INT64)
        .isPresent();
  }
}
