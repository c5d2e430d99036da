package scull.plan.model;

import com.google.common.collect.Lists;
import com.google.common.collect.Sets;
import java.util.BitSet;
import java.util.HashSet;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import scull.ir.Op;
import scull.ir.analysis.Dataflow;
import scull.ir.batch.Cause;
import scull.ir.op.BasicOps;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;

/**
 * Finds where a trainer's own batch reaches the weights by another way than the combined gradient.
 */
final class SideEffects {
  private SideEffects() {}

  /**
   * @param ofLoss the ops that the loss depends on
   */
  static Optional<Cause> first(Model model, BitSet ofLoss) {
    Dataflow flow = model.flow();
    OptionalInt early = GradientUses.of(flow).firstEarly();
    if (early.isPresent()) {
      return Optional.of(
          new Cause(
              early.getAsInt(),
              "uses each trainer's own gradient, since a later gradient depends on it"));
    }
    Set<String> state = new HashSet<>(model.state());
    Set<String> fromBatch = new HashSet<>(Lists.transform(model.feeds(), Feed::name));
    // A feed that the loss does not need, such as a rate, is taken to be the same on all trainers.
    fromBatch.removeIf(feed -> flow.readers(feed).stream().noneMatch(ofLoss::get));
    for (int index = 0; index < flow.size(); index++) {
      Op op = flow.op(index);
      if (op.role().isBackward() || flow.reads(index).stream().noneMatch(fromBatch::contains)) {
        continue;
      }
      if (Optimizer.changesWeights(op)) {
        return Optional.of(new Cause(index, "takes a value from the batch of one trainer alone"));
      }
      Set<String> changed = Sets.difference(flow.writes(index), Set.copyOf(BasicOps.aliases(op)));
      // Whether batch_norm's statistics change is judged with the op itself.
      for (String name :
          OpTraits.has(op, OpTraits.Trait.MIXES_BATCH) ? Set.<String>of() : changed) {
        if (state.contains(name) && flow.entryReaders(name).stream().anyMatch(ofLoss::get)) {
          return Optional.of(
              new Cause(
                  index,
                  "keeps \"" + name + "\" from each trainer's own batch, for the next loss"));
        }
      }
      fromBatch.addAll(changed);
    }
    return Optional.empty();
  }
}
