package scull.verify.tables;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import scull.ir.Op;
import scull.ir.Slot;
import scull.ir.op.Lookup;
import scull.ir.op.Optimizer;
import scull.ir.op.Slots;
import scull.plan.facts.RowFormat;
import scull.verify.step.Comparison;
import scull.verify.symbolic.Evaluator;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Matrix;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;

/**
 * Follows the optimizer of one table whose rows hold its state, however a role comes by those rows.
 */
final class RowStep {
  final Comparison comparison;
  final TablesJob.Sparse table;
  final RowFormat format;
  final RowSymbols symbols;
  private final Trainer trainer;
  private final Deliveries deliveries;
  private final Optional<RowOptimizerCheck> optimizer;
  private RowOptimizerCheck.@Nullable Inputs taken;

  RowStep(
      Trainer trainer,
      Comparison comparison,
      Deliveries deliveries,
      TablesJob.Sparse table,
      int program) {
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
  }

  Machine machine() {
    return trainer.machine;
  }

  RowArithmetic arithmetic() {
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
    } else if (taken != null) {
      differs(site, "its optimizer runs twice");
    } else {
      taken = inputs.get();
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

  /** What the optimizer took for a batch's rows, once it has run. */
  RowOptimizerCheck.@Nullable Inputs taken() {
    return taken;
  }

  /** For a step whose change is on its way to the servers. */
  void handOn(Site site, Term keys, RowOptimizerCheck.Inputs inputs) {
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

  /** Checks that the probes are ready for the next step. */
  void finishProbes() {
    for (int part = 0; part < format.probes().size() && taken != null; part++) {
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

  void judge(Site site, Supplier<Optional<String>> fault) {
    comparison.findings().countComparison();
    try {
      fault.get().ifPresent(how -> differs(site, how));
    } catch (Evaluator.UnknownTermException unknown) {
      differs(site, "its stored rows are worked on with " + unknown.getMessage());
    }
  }

  void differs(Site site, String how) {
    comparison
        .findings()
        .different(
            site.describe(), "table \"" + table.name() + "\" differs from the input's: " + how);
  }
}
