package scull.plan.model;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import java.util.BitSet;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import scull.ir.analysis.Dataflow;
import scull.ir.batch.BatchAnalysis;
import scull.ir.batch.Cause;
import scull.ir.batch.Seeds;
import scull.ir.op.OpTraits;
import scull.ir.op.Slots;

/**
 * How the loss depends on the batch. If it is a mean or a sum over the samples, trainers' weighted
 * gradients add up to the gradient of their combined batch.
 *
 * @param sums whether the loss grows with the batch; otherwise it counts as a mean
 * @param seeds one for each loss that is differentiated
 * @param bypass an op that lets the batch reach the weights by another way than the gradient
 * @param random the random ops that the loss depends on
 */
public record BatchUse(
    boolean sums,
    ImmutableList<Seed> seeds,
    BatchAnalysis analysis,
    Optional<Cause> bypass,
    ImmutableList<Integer> random) {
  /** The variable from which a backward pass starts, and whether its loss is a mean. */
  public record Seed(String loss, boolean ofMean) {
    public String gradient() {
      return Slots.gradientOf(loss);
    }
  }

  public static BatchUse of(Model model) {
    Dataflow flow = model.flow();
    Set<String> losses =
        Stream.concat(model.loss().stream(), Seeds.losses(flow)).collect(toImmutableSet());
    BitSet needed = flow.withSources(flow.lastWriters(losses));
    BatchAnalysis analysis = BatchAnalysis.of(flow, losses);
    return new BatchUse(
        model.loss().filter(analysis.summed()::contains).isPresent(),
        losses.stream()
            .filter(loss -> !flow.writers(Slots.gradientOf(loss)).isEmpty())
            .map(loss -> new Seed(loss, !analysis.summed().contains(loss)))
            .collect(toImmutableList()),
        analysis,
        SideEffects.first(model, needed),
        needed.stream()
            .filter(op -> OpTraits.has(flow.op(op), OpTraits.Trait.RANDOM))
            .boxed()
            .collect(toImmutableList()));
  }
}
