package scull.verify.tables;

import java.util.List;
import scull.ir.op.Lookup;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;

/**
 * One run of a push op.
 *
 * @param slots those that are not empty
 * @param scalesByBatch whether Paddle multiplies the gradients by the batch size, as it does unless
 *     a slot is empty
 */
record Push(Site site, List<Slot> slots, boolean scalesByBatch) {
  /** Ids, with the gradient of their rows. */
  record Slot(Term ids, Term rows) {}

  long padding() {
    return new Lookup(site.op()).padding();
  }
}
