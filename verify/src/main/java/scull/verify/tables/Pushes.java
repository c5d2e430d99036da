package scull.verify.tables;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multiset;
import com.google.common.collect.Multisets;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import scull.ir.diagnostic.Wording;
import scull.ir.op.HotRows;
import scull.ir.op.Lookup;
import scull.ir.op.Slots;
import scull.plan.facts.Deviation;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.step.Reference;
import scull.verify.symbolic.Divergence;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Product;
import scull.verify.symbolic.Side;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/** Gathers what all roles push to one table, and compares it with the input's gradient. */
final class Pushes {
  private final Comparison comparison;
  private final Findings findings;
  private final String table;
  private final RowGradient pushed;
  private final List<Site> sites = new ArrayList<>();
  private boolean carriesCounts;

  Pushes(Comparison comparison, String table) {
    this.comparison = comparison;
    this.findings = comparison.findings();
    this.table = table;
    this.pushed = new RowGradient(comparison.input(), table);
  }

  void add(Machine machine, Push push, Product factor) {
    noteCounts(push.site(), machine.read(push.site(), push.site().op().input("Shows")));
    Site site = push.site();
    long padding = push.padding();
    boolean isTrained = !comparison.input().gradientIds(table).isEmpty();
    for (Push.Slot slot : push.slots()) {
      Optional<Term> merged = machine.lookups().mergedFrom(slot.ids());
      if (merged.isPresent() && isTrained) {
        comparison.expect(
            "the ids of the gradient of \"" + table + "\"",
            allIds(),
            merged.get(),
            site.describe());
        pushed.addMerged(allIds(), slot.rows(), padding, factor, site);
      } else {
        pushed.addSlot(slot, padding, factor, site);
      }
    }
  }

  /** The gradient that a trainer's own optimizer gets for the rows of these distinct keys. */
  void addMerged(Machine machine, Site push, Term keys, Term gradient) {
    boolean areSummed = !push.op().type().equals(HotRows.RETURN);
    noteCounts(
        push,
        machine.read(push, push.op().input("Shows")).stream()
            .map(shows -> areSummed ? ofSamples(shows) : shows.flat())
            .toList());
    // A stage of a pipeline may have only some of the lookups.
    Multiset<Term> parts = Terms.addends(gradient);
    boolean isPlain = parts.stream().allMatch(part -> part.kind() == Term.Kind.SCATTER);
    Term ids =
        isPlain
            ? comparison.terms().sum(parts.stream().map(part -> part.argument(0)).toList())
            : allIds();
    comparison.expect(
        "the ids of the gradient of \"" + table + "\"",
        ids,
        machine.lookups().mergedFrom(keys).orElse(keys),
        push.describe());
    pushed.addMerged(allIds(), gradient, Lookup.NO_PADDING, Product.ONE, push);
  }

  /** Shows are added up by key side by side with the clicks. Anything else counts no sample. */
  private Term ofSamples(Term shows) {
    if (!shows.is("split", Slots.OUT) || shows.inputs(Slots.X).size() != 1) {
      return comparison.terms().unset();
    }
    Term part = Terms.addends(shows.x()).iterator().next();
    Term both = part.kind() == Term.Kind.SCATTER ? part.argument(1) : part;
    while (both.is("sequence_expand")
        || (both.is("concat") && Set.copyOf(both.inputs(Slots.X)).size() == 1)) {
      both = both.x().flat();
    }
    return both.inputs(Slots.X).stream().skip(shows.position()).findFirst().orElse(both).flat();
  }

  /**
   * job.yaml may name other counts than the input does, so any that vary will do, unless swapped.
   */
  private void noteCounts(Site site, List<Term> counts) {
    sites.add(site);
    Optional<Term> clicks =
        comparison
            .input()
            .counts(table)
            .filter(names -> !names.get(0).equals(names.get(1)))
            .map(names -> comparison.input().step().value(names.get(1)));
    for (Term shows : counts) {
      boolean swapped =
          clicks
              .filter(
                  wrong ->
                      wrong.equals(shows.isUnary("cast") ? shows.x() : shows)
                          && wrong.dependsOnData())
              .isPresent();
      carriesCounts |= shows.dependsOnData() && !swapped;
    }
  }

  private void requireCounts() {
    Reference input = comparison.input();
    input
        .counts(table)
        .filter(
            names ->
                !carriesCounts
                    && !sites.isEmpty()
                    && input.step().value(names.get(0)).dependsOnData())
        .filter(names -> !input.promises().allows(table, Deviation.Kind.UNCOUNTED_SHOWS))
        .ifPresent(
            names ->
                findings.different(
                    sites.get(0).describe(),
                    "no push to \""
                        + table
                        + "\" carries the shows and clicks that its entry names: "
                        + Wording.list(names)));
  }

  private Term allIds() {
    List<Term> ids = comparison.input().gradientIds(table);
    return ids.isEmpty() ? comparison.terms().unset() : comparison.terms().sum(ids);
  }

  /**
   * @param check sees the factor of each contribution in the input, and the job's contribution
   */
  void compare(BiConsumer<Product, RowGradient.Contribution> check) {
    requireCounts();
    List<Reference.Update> updates = comparison.input().updates(table);
    RowGradient wanted = new RowGradient(comparison.input(), table);
    updates.forEach(
        update ->
            wanted.addMerged(
                allIds(), update.gradient(), Lookup.NO_PADDING, Product.ONE, update.site()));
    ListMultimap<RowGradient.Key, RowGradient.Contribution> surplus = pushed.rejoined();
    Set<RowGradient.Key> matched = new HashSet<>();
    List<RowGradient.Contribution> missing = new ArrayList<>();
    for (RowGradient.Contribution each : wanted.rejoined().values()) {
      findings.countComparison();
      List<RowGradient.Contribution> candidates = surplus.get(each.key());
      if (candidates.isEmpty()) {
        missing.add(each);
      } else {
        // Contributions may differ in nothing but their factors.
        RowGradient.Contribution nearest =
            Collections.min(
                candidates,
                Comparator.comparingInt(
                    other ->
                        Multisets.difference(each.factor().unknowns(), other.factor().unknowns())
                            .size()));
        candidates.remove(nearest);
        matched.add(each.key());
        check.accept(each.factor(), nearest);
      }
    }
    if (!missing.isEmpty()) {
      explain(missing.get(0), surplus.values());
    } else if (!surplus.isEmpty()) {
      RowGradient.Contribution extra = surplus.values().iterator().next();
      findings.gradient(
          extra.site().describe(),
          matched.contains(extra.key())
              ? "a gradient of \"" + table + "\" is pushed more than once"
              : "\"" + table + "\" gets a gradient that the input does not give it");
    }
  }

  private void explain(
      RowGradient.Contribution missing, Collection<RowGradient.Contribution> surplus) {
    RowGradient.Key wanted = missing.key();
    String what = "the gradient of \"" + table + "\"";
    RowGradient.Contribution rival =
        surplus.stream()
            .max(
                Comparator.comparingInt(
                    each ->
                        (each.key().rows().equals(wanted.rows()) ? 2 : 0)
                            + (each.key().ids().equals(wanted.ids()) ? 1 : 0)))
            .orElse(null);
    Optional<Side.Origin> origin = comparison.input().side().origin(wanted.rows());
    if (rival == null) {
      findings.different(
          missing.site().describe(),
          what
              + origin.map(made -> " from \"" + made.name() + "\"").orElse("")
              + " is never pushed to its table");
      return;
    }
    RowGradient.Key found = rival.key();
    String place = rival.site().describe();
    if (!found.rows().equals(wanted.rows())
        && comparison.input().side().origin(found.rows()).isPresent()
        && origin.isPresent()) {
      findings.different(
          place + "; and " + origin.get().site().describe(),
          what
              + " differs from the input's: the push takes \""
              + comparison.input().side().origin(found.rows()).orElseThrow().name()
              + "\", where the input applies \""
              + origin.get().name()
              + "\", which is "
              + Divergence.describe(wanted.rows()));
    } else if (!found.rows().equals(wanted.rows())) {
      comparison.expect(what, wanted.rows(), found.rows(), place);
    } else if (!found.ids().equals(wanted.ids())) {
      comparison.expect("the list of ids for " + what, wanted.ids(), found.ids(), place);
    } else {
      findings.different(
          place + "; and " + missing.site().describe(),
          what
              + " differs from the input's in its padding: the push leaves out "
              + row(found)
              + ", and the input "
              + row(wanted));
    }
  }

  private static String row(RowGradient.Key key) {
    return key.dropped() == Lookup.NO_PADDING ? "no row that is read" : "row " + key.dropped();
  }
}
