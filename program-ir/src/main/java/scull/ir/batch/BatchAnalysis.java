package scull.ir.batch;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Sets;
import java.util.BitSet;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.op.BasicOps;
import scull.ir.op.OpTraits;

/**
 * Whether the gradients of the parts of a batch add up to that of the whole.
 *
 * <p>It follows the batch's axis from the feeds to the losses, with a rule for each type of op. An
 * op keeps samples apart only if its rule shows so. There are three outcomes:
 *
 * <ul>
 *   <li>No cause: each loss is a sum over the samples, or a mean that needs only to be weighed by
 *       each part's share of the batch.
 *   <li>A cause, and totals: samples meet only in those sums and means. The gradients add up if the
 *       parts combine each total before they use it.
 *   <li>A cause alone: the samples are tied together.
 * </ul>
 *
 * @param summed the losses that grow with the batch
 * @param unreduced the losses that have a value for each sample, which Paddle sums
 * @param cause the first op that stands in the way
 * @param totals empty unless combining them makes the gradients add up. Even without a cause, it
 *     has those of a loss op that may leave some labels out
 */
public record BatchAnalysis(
    ImmutableSet<String> summed,
    ImmutableSet<String> unreduced,
    Optional<Cause> cause,
    ImmutableList<Total> totals,
    Guards guards) {
  private static final String RECOMPUTED = ".subprog_";

  /** The feeds are the variables that are marked so. */
  public static BatchAnalysis of(Dataflow flow, Collection<String> losses) {
    BatchWalk walk = new BatchWalk(flow);
    BitSet needed = flow.withSources(flow.lastWriters(losses));
    needed.stream().forEach(walk::visit);
    Cause tie = null;
    Cause uneven = null;
    for (String loss : losses) {
      Scaling scaling = asLoss(walk.fact(loss), flow.atExit(loss).writer());
      tie = Cause.earlier(tie, scaling.tie());
      uneven = Cause.earlier(uneven, scaling.uneven());
    }
    tie = Cause.earlier(tie, clipOfPart(flow, walk));
    // Trainers cannot meet inside a block, nor in a backward pass that is differentiated again,
    // nor where that pass computes a total a second time.
    boolean combines =
        tie == null
            && (uneven != null
                || walk.totals().stream().anyMatch(total -> total.weight() == Total.Weight.DIVISOR))
            && walk.totals().stream().allMatch(total -> flow.writers(total.name()).size() == 1)
            && !walk.hidesTotal()
            && !recomputes(flow, walk.totals())
            && needed.stream().allMatch(op -> OpTraits.forwardType(flow.op(op)).isEmpty());
    return new BatchAnalysis(
        losses.stream()
            .filter(loss -> asLoss(walk.fact(loss), 0).power() > 0)
            .collect(toImmutableSet()),
        losses.stream().filter(loss -> walk.fact(loss).hasBatch()).collect(toImmutableSet()),
        Optional.ofNullable(tie != null ? tie : uneven),
        combines ? ImmutableList.copyOf(walk.totals()) : ImmutableList.of(),
        walk.guards());
  }

  /** The op types that have a rule. */
  public static Set<String> knownTypes() {
    return Sets.union(Rules.types(), ImmutableSet.copyOf(BatchWalk.CONTROL_TYPES));
  }

  /**
   * The gradient of a value without the batch's axis is a sum over the samples, of which a trainer
   * has only its part. That of a parameter is clipped after the parts are added up.
   */
  private static @Nullable Cause clipOfPart(Dataflow flow, BatchWalk walk) {
    for (int index = 0; index < flow.size(); index++) {
      if (BasicOps.errorClipped(flow.op(index))
          .filter(name -> !flow.isPersistable(name) && !walk.fact(name).hasBatch())
          .isPresent()) {
        return new Cause(index, "limits a gradient that is summed over each trainer's own batch");
      }
    }
    return null;
  }

  /** To save memory, a backward pass may repeat forward ops, with a suffix on their results. */
  private static boolean recomputes(Dataflow flow, List<Total> totals) {
    Set<String> names = totals.stream().map(Total::name).collect(toImmutableSet());
    return flow.program().root().vars().stream()
        .map(Var::name)
        .filter(name -> name.contains(RECOMPUTED))
        .anyMatch(name -> names.contains(name.substring(0, name.indexOf(RECOMPUTED))));
  }

  /** Paddle seeds the gradient of every element with 1, which sums them. */
  private static Scaling asLoss(Fact loss, int writer) {
    int op = Math.max(0, writer);
    Scaling scaling = loss.scaling();
    for (Extent extent : loss.shape()) {
      Count count = extent.count();
      if (extent.isPresumed()) {
        scaling = scaling.tiedBy(new Cause(op, Tie.STATED_SIZE));
      }
      if (count != null) {
        scaling = scaling.reduced(extent, true, count.even(), how -> new Cause(op, how));
      } else if (extent.isPadded() && !loss.content().isZeroPadded()) {
        scaling = scaling.tiedBy(new Cause(op, Tie.PADDING));
      }
    }
    if (loss.content().varies()) {
      scaling = scaling.tiedBy(new Cause(op, Tie.SIZE));
    }
    return scaling.power() == 0 || scaling.power() == 1
        ? scaling
        : scaling.unevenBy(new Cause(op, Tie.SIZE));
  }
}
