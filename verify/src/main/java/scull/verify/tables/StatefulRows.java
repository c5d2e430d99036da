package scull.verify.tables;

import java.util.List;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.op.Lookup;
import scull.ir.op.Slots;
import scull.verify.symbolic.Lookups;
import scull.verify.symbolic.Side;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;

/**
 * Follows one role's work on one table whose rows hold their optimizer's state. Ids, gradients and
 * the optimizer op are compared with the input's. The arithmetic between them and the servers is
 * run on samples.
 */
final class StatefulRows {
  final RowStep step;
  final PulledRows pulled;
  final BorrowedRows borrowed;

  /**
   * @param pushers how many trainers take each step on the same keys
   */
  StatefulRows(RowStep step, int pushers) {
    this.step = step;
    this.pulled = new PulledRows(step, pushers);
    this.borrowed = new BorrowedRows(step);
  }

  /**
   * Runs a split of {@code gather(weights of distinct keys, their positions)} as the lookups that
   * it stands for.
   *
   * @param lists the skipped key, and then the ids of each lookup
   */
  void spread(Site site, Term keys, List<Term> lists, Term rows) {
    Term weights = rows;
    long padding = borrowed.padding().orElse(Lookup.NO_PADDING);
    if (!borrowed.isBorrowed()
        && rows.isBinary("elementwise_mul")
        && paddingOf(rows.y(), keys).isPresent()) {
      weights = rows.x();
      padding = paddingOf(rows.y(), keys).get();
    }
    Term read = weights;
    step.judge(site, () -> step.arithmetic().faultOfRead(keys, read));
    TensorType column = TensorType.of(DataType.INT64, TensorType.UNKNOWN, 1);
    Term stored = step.comparison.terms().stored(step.table.name());
    List<String> outputs = site.op().output(Slots.OUT);
    for (int slot = 1; slot < lists.size(); slot++) {
      Term ids = lists.get(slot);
      if (step.table.bounded()) {
        String name =
            step.comparison.job().origin(ids.flat()).map(Side.Origin::name).orElse("a feed");
        step.comparison.expectGuard(step.machine(), site, name, ids, step.table.name());
      }
      step.machine()
          .write(
              site,
              outputs.get(slot),
              step.machine()
                  .lookups()
                  .rows(stored, step.table.width(), ids.flat(), column, padding, true));
    }
  }

  /** The key at which this column is 0, if it is 1 at all others. */
  private static Optional<Long> paddingOf(Term column, Term keys) {
    return Optional.of(column)
        .filter(term -> term.isUnary("scale") && term.op().flag("bias_after_scale"))
        .filter(term -> term.op().number("scale", 1) == -1 && term.op().number("bias", 0) == 1)
        .flatMap(term -> Lookups.mask(term.x()))
        .filter(mask -> mask.ids().equals(keys))
        .map(Lookups.Mask::id);
  }

  void push(Site site, Push push) {
    pulled.push(site, push, borrowed.isBorrowed());
  }

  void takeBack(Site site) {
    borrowed.takeBack(site, pulled.hasPushed());
  }

  /** Checks what the step leaves for the next. */
  void finish() {
    boolean isBegun = step.taken() != null || pulled.hasPushed();
    if (isBegun && !pulled.hasPushedChange() && !borrowed.isReturned()) {
      step.comparison
          .findings()
          .different(
              step.machine().file(), "the change of \"" + step.table.name() + "\" is never pushed");
    }
    step.finishProbes();
  }
}
