package scull.verify.tables;

import static java.util.Objects.requireNonNull;
import static scull.plan.facts.RowFormat.SKIPPED_KEY;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Slot;
import scull.ir.TensorType;
import scull.ir.op.FedIds;
import scull.ir.op.HotRows;
import scull.ir.op.Lookup;
import scull.ir.op.Optimizer;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.plan.facts.RowFormat;
import scull.verify.step.Comparison;
import scull.verify.symbolic.Evaluator;
import scull.verify.symbolic.Lookups;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Matrix;
import scull.verify.symbolic.Side;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/**
 * Follows one role's work on one table whose rows hold their optimizer's state. Ids, gradients and
 * the optimizer op are compared with the input's. The arithmetic between them and the servers is
 * run on samples.
 */
final class StatefulRows {
  private final Trainer trainer;
  private final Comparison comparison;
  private final Deliveries deliveries;
  private final TablesJob.Sparse table;
  private final RowFormat format;
  private final Optional<RowOptimizerCheck> optimizer;
  private final RowSymbols symbols;
  private final int pushers;

  private final List<RowArithmetic.Sent> pushes = new ArrayList<>();
  private List<Term> waits = List.of();
  private boolean isPolling;
  private @Nullable Op borrowing;
  private boolean isReturned;
  private RowOptimizerCheck.@Nullable Inputs step;

  /**
   * @param pushers how many trainers take each step on the same keys
   */
  StatefulRows(
      Trainer trainer,
      Comparison comparison,
      Deliveries deliveries,
      TablesJob.Sparse table,
      int program,
      int pushers) {
    this.trainer = trainer;
    this.comparison = comparison;
    this.deliveries = deliveries;
    this.table = table;
    this.format = table.format().orElseThrow();
    this.optimizer =
        comparison.input().updates(table.name()).stream()
            .findFirst()
            .map(
                update -> new RowOptimizerCheck(comparison, table.name(), format, program, update));
    this.symbols = new RowSymbols(comparison.terms(), table.name());
    this.pushers = pushers;
  }

  private Machine machine() {
    return trainer.machine;
  }

  private RowArithmetic arithmetic() {
    return new RowArithmetic(
        symbols,
        format,
        (int) table.width(),
        new IdleSteps(format, optimizer.map(own -> own.update().site().op()).orElse(Op.of(""))),
        format.probes().stream().map(trainer.startup::value).toList(),
        comparison.input().unreadRow(table.name()));
  }

  Term probe(String name) {
    return symbols.probe(format.probes().indexOf(name));
  }

  /** Gives the terms of its outputs. */
  List<Term> pull(Site site) {
    requireSkip(site);
    machine().read(site, new Pull(site.op()).table());
    List<Term> rows = new ArrayList<>();
    List<String> ids = RemoteOps.ids(site.op());
    List<String> outputs = new Pull(site.op()).outputs();
    for (int slot = 0; slot < Math.min(ids.size(), outputs.size()); slot++) {
      Term keys = machine().read(site, ids.get(slot));
      rows.add(isPolling ? symbols.polled(keys) : symbols.pulled(keys));
      machine().write(site, outputs.get(slot), rows.get(slot));
    }
    return rows;
  }

  private void requireSkip(Site site) {
    if (new Lookup(site.op()).padding() != SKIPPED_KEY) {
      comparison.findings().message(site.describe(), "the op must skip the key " + SKIPPED_KEY);
    }
  }

  /**
   * Runs a split of {@code gather(weights of distinct keys, their positions)} as the lookups that
   * it stands for.
   *
   * @param lists the skipped key, and then the ids of each lookup
   */
  void spread(Site site, Term keys, List<Term> lists, Term rows) {
    Term weights = rows;
    long padding = borrowing == null ? Lookup.NO_PADDING : new Lookup(borrowing).padding();
    if (borrowing == null
        && rows.isBinary("elementwise_mul")
        && paddingOf(rows.y(), keys).isPresent()) {
      weights = rows.x();
      padding = paddingOf(rows.y(), keys).get();
    }
    Term read = weights;
    judge(site, () -> arithmetic().faultOfRead(keys, read));
    TensorType column = TensorType.of(DataType.INT64, TensorType.UNKNOWN, 1);
    Term stored = comparison.terms().stored(table.name());
    List<String> outputs = site.op().output(Slots.OUT);
    for (int slot = 1; slot < lists.size(); slot++) {
      Term ids = lists.get(slot);
      if (table.bounded()) {
        String name = comparison.job().origin(ids.flat()).map(Side.Origin::name).orElse("a feed");
        comparison.expectGuard(machine(), site, name, ids, table.name());
      }
      machine()
          .write(
              site,
              outputs.get(slot),
              machine().lookups().rows(stored, table.width(), ids.flat(), column, padding, true));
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

  /** Runs an optimizer op on a batch's rows, or on the probes. */
  void optimize(Site site) {
    Optional<RowOptimizerCheck.Inputs> inputs =
        optimizer.flatMap(own -> own.inputs(machine(), site));
    if (optimizer.isEmpty()) {
      differs(site, "the input does not train it");
    }
    if (inputs.isEmpty()) {
      return;
    }
    boolean isIdle = isProbeWithSpareRow(0, requireNonNull(inputs.get().parts().get(0)));
    if (isIdle) {
      judge(site, () -> faultOfIdleStep(site, inputs.get()));
    } else if (step != null) {
      differs(site, "its optimizer runs twice");
    } else {
      step = inputs.get();
    }
    Op wanted = optimizer.get().update().site().op();
    for (Slot slot : wanted.outputs()) {
      for (String name : slot.arguments()) {
        Term result =
            optimizer
                .get()
                .partOf(name)
                .map(part -> isIdle ? symbols.advanced(part) : symbols.updated(part))
                .orElseGet(() -> comparison.input().step().value(name));
        Term ahead = inputs.get().ahead().get(name);
        if (ahead != null && machine().value(name).equals(ahead)) {
          machine().write(site, name, result);
        }
        Term written = ahead == null ? result : comparison.terms().symbol("one step beyond", ahead);
        site.op()
            .firstOutput(slot.name())
            .ifPresent(target -> machine().write(site, target, written));
      }
    }
  }

  private boolean isProbeWithSpareRow(int part, Term term) {
    return part < format.probes().size()
        && stacked(term)
            .equals(List.of(symbols.probe(part), trainer.startup.value(format.probes().get(part))));
  }

  private static List<Term> stacked(Term term) {
    return term.is("concat") && term.op().integer("axis", 0) == 0
        ? term.inputs(Slots.X)
        : List.of();
  }

  private static boolean isWithoutLastRow(Term term, Term whole) {
    return term.is("slice", List.of("Input"))
        && term.inputs("Input").get(0).equals(whole)
        && term.op().integers("axes").equals(List.of(0L))
        && term.op().integers("starts").equals(List.of(0L))
        && term.op().integers("ends").equals(List.of(-1L));
  }

  private Optional<String> faultOfIdleStep(Site site, RowOptimizerCheck.Inputs inputs) {
    RowArithmetic arithmetic = arithmetic();
    Term noKeys = comparison.terms().unset();
    Site writer = machine().writers().get(new Optimizer(site.op()).gradient());
    Optional<Lookup> sparse =
        Optional.ofNullable(writer)
            .flatMap(found -> Lookup.gradient(found.op()))
            .filter(Lookup::hasSparseGradient);
    boolean isIdle =
        inputs.parts().entrySet().stream()
                .allMatch(part -> isProbeWithSpareRow(part.getKey(), part.getValue()))
            && inputs.ahead().isEmpty()
            && inputs.gradient().stream()
                .allMatch(term -> arithmetic.constant(noKeys, term).isAll(0))
            && sparse.isPresent() == optimizer.orElseThrow().takesSparseRows()
            && sparse.stream()
                .allMatch(
                    lookup ->
                        arithmetic
                            .constant(noKeys, machine().value(lookup.ids()))
                            .isAll(SampleTable.STEPS));
    return isIdle
        ? Optional.empty()
        : Optional.of("its probes do not take a step without a gradient");
  }

  /** Runs one round of a loop that pulls from the table. */
  void await(Site site) {
    String condition = site.op().firstInput("Condition").orElse("");
    Term first = machine().read(site, condition);
    isPolling = true;
    site.op().subBlocks().forEach(machine()::run);
    isPolling = false;
    waits = pushes.size() == 1 ? List.of(first, machine().value(condition)) : List.of();
  }

  /** The step itself waits for that push, so it needs no marker. */
  boolean makesRowsNext() {
    return pushes.size() < pushesPerStep() - 1;
  }

  private int pushesPerStep() {
    return format.counting().admits() ? 1 : 2;
  }

  /**
   * The last push carries the change. One before it makes the new rows, unless that admits them.
   */
  void push(Site site, Push push) {
    requireSkip(site);
    if (push.slots().size() != 1 || push.scalesByBatch() || isPolling) {
      differs(site, "a push of stored rows takes one list of keys, and an empty one");
      return;
    }
    if (borrowing != null) {
      differs(site, "rows that the trainer keeps are also pushed");
    }
    RowArithmetic.Sent change =
        new RowArithmetic.Sent(
            push.slots().get(0).ids(),
            push.slots().get(0).rows(),
            machine().value(site.op().firstInput("Shows").orElse("")),
            machine().value(site.op().firstInput("Clicks").orElse("")));
    Optional<RowArithmetic.Sent> creation = pushes.stream().findFirst();
    pushes.add(change);
    if (pushes.size() < pushesPerStep()) {
      return;
    }
    RowOptimizerCheck.Inputs inputs = step;
    if (pushes.size() > pushesPerStep()
        || waits.isEmpty() == creation.isPresent()
        || inputs == null) {
      differs(
          site,
          "a step must make its new rows, run the optimizer, wait for those rows, and push once");
      return;
    }
    Term own = format.counting().chance() > 0 ? unfiltered(change.keys()) : change.keys();
    Term keys = arithmetic().withPadding(pushers > 1 ? unfiltered(own) : own);
    RowArithmetic.Step whole =
        new RowArithmetic.Step(keys, inputs.parts(), creation, waits, change);
    if (format.counting().asColumns() && !areCountsOfGradient(change)) {
      differs(site, "its counts are not the first two columns of its gradient");
    }
    judge(site, () -> arithmetic().faultOfStep(whole, pushers));
    judge(site, () -> faultOfUnkept(keys, inputs));
    judge(site, () -> deliver(site, keys, inputs));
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

  /** Gives the terms of its outputs. */
  List<Term> borrow(Site site) {
    Op op = site.op();
    List<Long> parts = op.integers(HotRows.PARTS);
    List<String> outputs = op.output(Slots.OUT);
    long padding = new Lookup(op).padding();
    Site source = machine().writers().get(op.firstInput(Lookup.IDS).orElse(""));
    if (borrowing != null
        || source == null
        || !source.op().type().equals("unique")
        || !machine().sites(source.block()).get(source.index()).op().type().equals(FedIds.DISTINCT)
        || format.catchUp() != RowFormat.CatchUp.NONE
        || !format.counting().isPlain()
        || parts.size() != outputs.size()
        || parts.stream().anyMatch(part -> part < 0 || part > format.state().size())) {
      differs(site, "a step borrows parts of its rows once, for the distinct keys of fed ids");
      return List.of();
    }
    if (padding != Lookup.NO_PADDING && padding != comparison.input().unreadRow(table.name())) {
      differs(site, "its row " + padding + " is read, but never trained");
    }
    borrowing = op;
    Term keys = machine().read(site, RemoteOps.ids(op).get(0));
    List<Term> rows = parts.stream().map(part -> symbols.borrowed(part.intValue(), keys)).toList();
    IntStream.range(0, rows.size())
        .forEach(part -> machine().write(site, outputs.get(part), rows.get(part)));
    return rows;
  }

  /** The launcher takes the optimizer's results for the rows' new values, once the step is over. */
  void takeBack(Site site) {
    RowOptimizerCheck.Inputs inputs = step;
    Op borrow = borrowing;
    if (borrow == null
        || inputs == null
        || isReturned
        || !pushes.isEmpty()
        || !RemoteOps.ids(site.op()).equals(RemoteOps.ids(borrow))) {
      differs(site, "a step must borrow its rows, run the optimizer, and return them once");
      return;
    }
    isReturned = true;
    List<Integer> parts = borrow.integers(HotRows.PARTS).stream().map(Long::intValue).toList();
    if (!inputs.parts().keySet().equals(Set.copyOf(parts))
        || !machine()
            .read(site, site.op().input(Slots.X))
            .equals(parts.stream().map(symbols::updated).toList())) {
      differs(site, "the rows that are returned are not the optimizer's results");
    }
    Term keys = machine().read(site, RemoteOps.ids(borrow).get(0));
    judge(site, () -> arithmetic().faultOfParts(keys, inputs.parts()));
    judge(site, () -> faultOfUnkept(keys, inputs));
    judge(site, () -> deliver(site, keys, inputs));
  }

  private Optional<String> faultOfUnkept(Term keys, RowOptimizerCheck.Inputs inputs) {
    return inputs.unkept().stream().allMatch(term -> arithmetic().constant(keys, term).isAll(0))
        ? Optional.empty()
        : Optional.of("a momentum that no row holds is not zero");
  }

  /** Hands on the gradient that the optimizer got, to be compared with the input's. */
  private Optional<String> deliver(Site site, Term keys, RowOptimizerCheck.Inputs inputs) {
    RowOptimizerCheck own = optimizer.orElseThrow();
    List<Term> terms = new ArrayList<>(inputs.gradient());
    Term first = terms.isEmpty() ? keys : terms.get(0);
    boolean isSparse = first.detail() instanceof Term.Scatter how && how.sparse();
    if (isSparse != (own.takesSparseRows() && inputs.ahead().isEmpty())) {
      return Optional.of("its optimizer gets a " + (isSparse ? "sparse" : "dense") + " gradient");
    }
    if (isSparse) {
      Matrix numbers = arithmetic().constant(keys, first.argument(0));
      if (numbers.rows() != SampleTable.KEYS.rows()
          || IntStream.range(0, numbers.rows()).anyMatch(row -> numbers.at(row, 0) != row)) {
        return Optional.of("its sparse gradient does not list each row once, in order");
      }
      terms.set(0, first.argument(1));
    }
    own.decay().ifPresent(terms::add);
    if (machine().lookups().mergedFrom(keys).isEmpty()) {
      return Optional.of("its keys are not the distinct ids of its gradient");
    }
    deliveries.pushes(table.name()).addMerged(machine(), site, keys, comparison.terms().sum(terms));
    return Optional.empty();
  }

  /** Checks what the step leaves for the next. */
  void finish() {
    if (pushes.size() < pushesPerStep() && !isReturned && (step != null || !pushes.isEmpty())) {
      comparison
          .findings()
          .different(machine().file(), "the change of \"" + table.name() + "\" is never pushed");
    }
    for (int part = 0; part < format.probes().size() && step != null; part++) {
      String name = format.probes().get(part);
      List<Term> rows = stacked(machine().value(name));
      if (rows.size() != 2
          || !isWithoutLastRow(rows.get(0), symbols.advanced(part))
          || !rows.get(1).equals(trainer.startup.value(name))) {
        comparison
            .findings()
            .different(
                machine().placeOf(name),
                "\""
                    + name
                    + "\" must take a step without a gradient, and then gain its first row again");
      }
    }
  }

  private void judge(Site site, Supplier<Optional<String>> fault) {
    comparison.findings().countComparison();
    try {
      fault.get().ifPresent(how -> differs(site, how));
    } catch (Evaluator.UnknownTermException unknown) {
      differs(site, "its stored rows are worked on with " + unknown.getMessage());
    }
  }

  private void differs(Site site, String how) {
    comparison
        .findings()
        .different(
            site.describe(), "table \"" + table.name() + "\" differs from the input's: " + how);
  }
}
