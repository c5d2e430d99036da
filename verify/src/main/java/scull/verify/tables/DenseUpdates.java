package scull.verify.tables;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import scull.ir.op.Slots;
import scull.ir.spelling.Decimals;
import scull.plan.facts.Deviation;
import scull.plan.spec.Mode;
import scull.verify.step.Comparison;
import scull.verify.step.Reference;
import scull.verify.symbolic.Divergence;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Term;

/** Follows each dense parameter to its update: on the trainer, on a server, or through both. */
record DenseUpdates(Comparison comparison, Mode mode, Deliveries deliveries, List<Machine> roles) {

  /** Returns the stored variables that need no further comparison. */
  Set<String> check(TablesJob.Dense table) {
    Reference input = comparison.input();
    boolean sends = mode == Mode.ASYNC || mode == Mode.HALF_ASYNC;
    Set<String> done = new HashSet<>();
    for (String name : table.parameters()) {
      List<Deliveries.Sent> sent = deliveries.dense.get(name);
      boolean accumulates =
          input.summaryDecay(name).isPresent()
              && input.promises().allows(name, Deviation.Kind.ACCUMULATED_STATISTICS)
              && input.step().writers().containsKey(Slots.gradientOf(name));
      if (sent.size() > (sends ? 1 : 0)) {
        comparison
            .findings()
            .gradient(
                sent.get(sent.size() - 1).site().describe(),
                "the update of \"" + name + "\" reaches table " + table.id() + " more than once");
      } else if (!sent.isEmpty()
          && (table.isSummary() != accumulates || (accumulates && sent.get(0).isTraded()))) {
        comparison
            .findings()
            .different(
                Catalog.place(table.id()),
                "the rule " + table.rule() + " does not suit \"" + name + "\" and its verdict");
      } else if (!sent.isEmpty() && accumulates) {
        expectStatistic(name, sent.get(0).value(), sent.get(0).site().describe());
      } else if (!sent.isEmpty()) {
        expectChange(name, sent.get(0), table);
      } else if (sends && (accumulates || input.trained().contains(name))) {
        comparison
            .findings()
            .different(
                roles.get(0).file(),
                "the update of \"" + name + "\" is never sent to table " + table.id());
      } else if (accumulates) {
        expectAccumulation(name);
      } else {
        continue;
      }
      done.add(name);
      if (accumulates) {
        input.updates(name).forEach(update -> done.addAll(update.site().op().outputNames()));
      }
    }
    return done;
  }

  /** The server adds the change to the weight that the step started from. */
  private void expectChange(String name, Deliveries.Sent sent, TablesJob.Dense table) {
    Term change = sent.value();
    String place = sent.site().describe();
    if (sent.isTraded()) {
      comparison.expectNext(name, change, place);
    } else if (change.isBinary("elementwise_sub")
        && change.y().equals(comparison.terms().stored(name))) {
      comparison.expectNext(name, change.x(), place);
    } else {
      comparison
          .findings()
          .different(
              place,
              "table "
                  + table.id()
                  + " adds \""
                  + sent.name()
                  + "\" to \""
                  + name
                  + "\", but that is "
                  + (change.isBinary("elementwise_sub")
                      ? "a change from " + Divergence.describe(change.y())
                      : Divergence.describe(change)));
    }
  }

  private void expectStatistic(String name, Term actual, String place) {
    comparison.expect(
        "the batch's part of \"" + name + "\"",
        comparison.input().beforeUpdates(Slots.gradientOf(name)),
        actual,
        place);
  }

  private void expectAccumulation(String name) {
    Machine trainer = roles.get(0);
    Term next = trainer.value(name);
    double decay = comparison.input().summaryDecay(name).orElseThrow();
    if (next.isBinary("elementwise_add")
        && next.x().isUnary("scale")
        && next.x().x().equals(comparison.input().beforeUpdates(name))
        && next.x().op().number("bias", 0) == 0
        && (float) next.x().op().number("scale", 1) == (float) decay) {
      expectStatistic(name, next.y(), trainer.file());
    } else {
      comparison
          .findings()
          .different(
              trainer.file(),
              "\""
                  + name
                  + "\" does not decay by "
                  + Decimals.of(decay)
                  + " and then take the batch's part");
    }
  }
}
