package scull.verify.tables;

import static scull.plan.facts.RowFormat.SKIPPED_KEY;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import scull.ir.op.Lookup;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/** Follows a step that pulls a table's stored rows, makes the new ones, and pushes their change. */
final class PulledRows {
  private final RowStep step;
  private final int pushers;
  private final List<RowArithmetic.Sent> pushes = new ArrayList<>();
  private List<Term> waits = List.of();
  private boolean isPolling;

  /**
   * @param pushers how many trainers take each step on the same keys
   */
  PulledRows(RowStep step, int pushers) {
    this.step = step;
    this.pushers = pushers;
  }

  boolean hasPushed() {
    return !pushes.isEmpty();
  }

  boolean hasPushedChange() {
    return pushes.size() >= pushesPerStep();
  }

  /** Gives the terms of its outputs. */
  List<Term> pull(Site site) {
    requireSkip(site);
    step.machine().read(site, new Pull(site.op()).table());
    List<Term> rows = new ArrayList<>();
    List<String> ids = RemoteOps.ids(site.op());
    List<String> outputs = new Pull(site.op()).outputs();
    for (int slot = 0; slot < Math.min(ids.size(), outputs.size()); slot++) {
      Term keys = step.machine().read(site, ids.get(slot));
      rows.add(isPolling ? step.symbols.polled(keys) : step.symbols.pulled(keys));
      step.machine().write(site, outputs.get(slot), rows.get(slot));
    }
    return rows;
  }

  private void requireSkip(Site site) {
    if (new Lookup(site.op()).padding() != SKIPPED_KEY) {
      step.comparison
          .findings()
          .message(site.describe(), "the op must skip the key " + SKIPPED_KEY);
    }
  }

  /** Runs one round of a loop that pulls from the table. */
  void await(Site site) {
    String condition = site.op().firstInput("Condition").orElse("");
    Term first = step.machine().read(site, condition);
    isPolling = true;
    site.op().subBlocks().forEach(step.machine()::run);
    isPolling = false;
    waits = pushes.size() == 1 ? List.of(first, step.machine().value(condition)) : List.of();
  }

  /** The step itself waits for that push, so it needs no marker. */
  boolean makesRowsNext() {
    return pushes.size() < pushesPerStep() - 1;
  }

  private int pushesPerStep() {
    return step.format.counting().admits() ? 1 : 2;
  }

  /**
   * The last push carries the change. One before it makes the new rows, unless that admits them.
   */
  void push(Site site, Push push, boolean areKept) {
    requireSkip(site);
    if (push.slots().size() != 1 || push.scalesByBatch() || isPolling) {
      step.differs(site, "a push of stored rows takes one list of keys, and an empty one");
      return;
    }
    if (areKept) {
      step.differs(site, "rows that the trainer keeps are also pushed");
    }
    RowArithmetic.Sent change =
        new RowArithmetic.Sent(
            push.slots().get(0).ids(),
            push.slots().get(0).rows(),
            step.machine().value(site.op().firstInput("Shows").orElse("")),
            step.machine().value(site.op().firstInput("Clicks").orElse("")));
    Optional<RowArithmetic.Sent> creation = pushes.stream().findFirst();
    pushes.add(change);
    if (pushes.size() < pushesPerStep()) {
      return;
    }
    RowOptimizerCheck.Inputs inputs = step.taken();
    if (pushes.size() > pushesPerStep()
        || waits.isEmpty() == creation.isPresent()
        || inputs == null) {
      step.differs(
          site,
          "a step must make its new rows, run the optimizer, wait for those rows, and push once");
      return;
    }
    Term own = step.format.counting().chance() > 0 ? unfiltered(change.keys()) : change.keys();
    Term keys = step.arithmetic().withPadding(pushers > 1 ? unfiltered(own) : own);
    RowArithmetic.Step whole =
        new RowArithmetic.Step(keys, inputs.parts(), creation, waits, change);
    if (step.format.counting().asColumns() && !areCountsOfGradient(change)) {
      step.differs(site, "its counts are not the first two columns of its gradient");
    }
    step.judge(site, () -> step.arithmetic().faultOfStep(whole, pushers));
    step.handOn(site, keys, inputs);
  }

  /** The keys, if the term skips some of them. */
  private static Term unfiltered(Term keys) {
    return keys.is("where") ? keys.inputs(Slots.X).stream().findFirst().orElse(keys) : keys;
  }

  private static boolean areCountsOfGradient(RowArithmetic.Sent push) {
    List<Term> counts = List.of(push.shows(), push.clicks());
    return IntStream.range(0, counts.size())
            .allMatch(
                at -> counts.get(at).is("split", Slots.OUT) && counts.get(at).position() == at)
        && push.shows().argument(0).equals(push.clicks().argument(0))
        && push.shows().inputs(Slots.X).size() == 1
        && Terms.addends(push.shows().x()).stream()
            .allMatch(part -> part.kind() == Term.Kind.SCATTER);
  }
}
