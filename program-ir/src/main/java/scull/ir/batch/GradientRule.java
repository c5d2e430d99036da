package scull.ir.batch;

import com.google.common.collect.Lists;
import java.util.Optional;
import scull.ir.Slot;
import scull.ir.batch.Content.Values;
import scull.ir.batch.Site.Algebra;
import scull.ir.op.Slots;

/**
 * A gradient op whose result enters the loss, as in a penalty on a slope. If the forward op keeps
 * the samples apart, so does the gradient of each input that has them.
 */
final class GradientRule {
  private static final String SUFFIX = Slots.gradientOf("");

  private GradientRule() {}

  static void apply(Site site) {
    for (Slot slot : site.op.inputs()) {
      if (slot.name().endsWith(SUFFIX) && site.has(slot.name())) {
        site.all(slot.name()).forEach(fact -> Tie.unless(fact.scaling().isPlain(), Tie.UNKNOWN));
        boolean spreadsEvenly = site.op.type().equals("reduce_sum_grad");
        for (String name : slot.arguments()) {
          Tie.unless(spreadsEvenly || perSample(site, name).isPresent(), Tie.UNKNOWN);
        }
      } else {
        site.skip(slot.name());
      }
    }
    site.is(Algebra.LEARNED);
    for (Slot slot : site.op.outputs()) {
      for (int index = 0; index < slot.arguments().size(); index++) {
        Optional<Fact> forward = perSample(site, slot.arguments().get(index));
        if (forward.isPresent()) {
          site.out(
              slot.name(),
              index,
              Lists.transform(forward.get().shape(), Extent::plain),
              Values.ANY);
        }
      }
    }
  }

  /** The value that this is the gradient of, if each sample has its own. */
  private static Optional<Fact> perSample(Site site, String gradient) {
    return Slots.differentiated(gradient)
        .flatMap(site::peek)
        .filter(
            fact -> fact.hasBatch() && fact.scaling().isPlain() && fact.scaling().tie() == null);
  }
}
