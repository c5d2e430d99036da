package scull.verify.tables;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import scull.ir.Op;
import scull.ir.op.FedIds;
import scull.ir.op.HotRows;
import scull.ir.op.Lookup;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.plan.facts.RowFormat;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;

/** Follows a step that borrows the rows which its trainer keeps, and returns them trained. */
final class BorrowedRows {
  private final RowStep step;
  private @Nullable Op borrowing;
  private boolean isReturned;

  BorrowedRows(RowStep step) {
    this.step = step;
  }

  /** The key that is read as zeros, or no padding. Empty unless rows have been borrowed. */
  Optional<Long> padding() {
    return Optional.ofNullable(borrowing).map(op -> new Lookup(op).padding());
  }

  boolean isBorrowed() {
    return borrowing != null;
  }

  boolean isReturned() {
    return isReturned;
  }

  /** Gives the terms of its outputs. */
  List<Term> borrow(Site site) {
    Op op = site.op();
    List<Long> parts = op.integers(HotRows.PARTS);
    List<String> outputs = op.output(Slots.OUT);
    long padding = new Lookup(op).padding();
    Site source = step.machine().writers().get(op.firstInput(Lookup.IDS).orElse(""));
    if (borrowing != null
        || source == null
        || !source.op().type().equals("unique")
        || !step.machine()
            .sites(source.block())
            .get(source.index())
            .op()
            .type()
            .equals(FedIds.DISTINCT)
        || step.format.catchUp() != RowFormat.CatchUp.NONE
        || !step.format.counting().isPlain()
        || parts.size() != outputs.size()
        || parts.stream().anyMatch(part -> part < 0 || part > step.format.state().size())) {
      step.differs(site, "a step borrows parts of its rows once, for the distinct keys of fed ids");
      return List.of();
    }
    if (padding != Lookup.NO_PADDING
        && padding != step.comparison.input().unreadRow(step.table.name())) {
      step.differs(site, "its row " + padding + " is read, but never trained");
    }
    borrowing = op;
    Term keys = step.machine().read(site, RemoteOps.ids(op).get(0));
    List<Term> rows =
        parts.stream().map(part -> step.symbols.borrowed(part.intValue(), keys)).toList();
    IntStream.range(0, rows.size())
        .forEach(part -> step.machine().write(site, outputs.get(part), rows.get(part)));
    return rows;
  }

  /** The launcher takes the optimizer's results for the rows' new values, once the step is over. */
  void takeBack(Site site, boolean arePushed) {
    RowOptimizerCheck.Inputs inputs = step.taken();
    Op borrow = borrowing;
    if (borrow == null
        || inputs == null
        || isReturned
        || arePushed
        || !RemoteOps.ids(site.op()).equals(RemoteOps.ids(borrow))) {
      step.differs(site, "a step must borrow its rows, run the optimizer, and return them once");
      return;
    }
    isReturned = true;
    List<Integer> parts = borrow.integers(HotRows.PARTS).stream().map(Long::intValue).toList();
    if (!inputs.parts().keySet().equals(Set.copyOf(parts))
        || !step.machine()
            .read(site, site.op().input(Slots.X))
            .equals(parts.stream().map(step.symbols::updated).toList())) {
      step.differs(site, "the rows that are returned are not the optimizer's results");
    }
    Term keys = step.machine().read(site, RemoteOps.ids(borrow).get(0));
    step.judge(site, () -> step.arithmetic().faultOfParts(keys, inputs.parts()));
    step.handOn(site, keys, inputs);
  }
}
