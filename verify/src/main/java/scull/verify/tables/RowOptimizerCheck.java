package scull.verify.tables;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Multiset;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import scull.ir.Op;
import scull.ir.Slot;
import scull.ir.op.Optimizer;
import scull.ir.op.OptimizerState;
import scull.plan.facts.Deviation;
import scull.plan.facts.RowFormat;
import scull.plan.facts.RowFormat.CatchUp;
import scull.plan.spec.Mode;
import scull.verify.step.Comparison;
import scull.verify.step.Reference;
import scull.verify.symbolic.Attributes;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/**
 * Holds an optimizer op that runs on some of a table's rows against the input's, which runs on all.
 *
 * @param program the input's position in the job
 */
record RowOptimizerCheck(
    Comparison comparison, String table, RowFormat format, int program, Reference.Update update) {
  private static final Set<String> ROW_BY_ROW =
      Set.of(
          "adadelta",
          "adagrad",
          "adam",
          "adamax",
          "adamw",
          "decayed_adagrad",
          "ftrl",
          "momentum",
          "proximal_adagrad",
          "proximal_gd",
          "rmsprop",
          "sgd");

  /**
   * What an op reads in the place of the input's whole tensors.
   *
   * @param parts by their number in a row
   * @param unkept what stands for a momentum that no row holds
   * @param gradient the terms of the gradient but for any decay
   * @param ahead by the input's names, the powers that it reads one step on, to act as a sparse op
   */
  record Inputs(
      Map<Integer, Term> parts, List<Term> unkept, List<Term> gradient, Map<String, Term> ahead) {}

  private Op wanted() {
    return update.site().op();
  }

  /** The number in a row of one of the input's variables. */
  Optional<Integer> partOf(String variable) {
    if (variable.equals(table)) {
      return Optional.of(0);
    }
    return format.state().stream()
        .filter(state -> state.program() == program && state.variable().equals(variable))
        .findFirst()
        .map(state -> 1 + format.state().indexOf(state));
  }

  /** The form that the input's kernel gets its gradient in. */
  boolean takesSparseRows() {
    return new OptimizerState(wanted()).takesSparseRows() && update.sparse();
  }

  /** The input's term for weight decay, if it adds one to the gradient. */
  Optional<Term> decay() {
    Term weights = comparison.terms().stored(table);
    return Terms.addends(update.gradient()).elementSet().stream()
        .filter(term -> chain(term, weights::equals).isPresent())
        .findFirst();
  }

  /** Checks what job.json says of the rows, and that its verdict names what they leave out. */
  void checkFormat(Mode mode) {
    Op op = wanted();
    if (!ROW_BY_ROW.contains(op.type())) {
      differs(update.site(), op.type() + " does not work row by row");
    }
    for (RowFormat.State state : format.state()) {
      if (state.program() == program
          && !(op.input(state.slot()).equals(List.of(state.variable()))
              && comparison.input().initial(state.variable()).stream()
                  .anyMatch(value -> value == state.initial()))) {
        differs(
            update.site(),
            "its "
                + state.slot()
                + " is not \""
                + state.variable()
                + "\", starting at "
                + state.initial());
      }
    }
    Optional<List<Op>> decay =
        decay().flatMap(term -> chain(term, comparison.terms().stored(table)::equals));
    boolean movesAbsent =
        decay.isPresent()
            || !switch (op.type()) {
              case "sgd", "adagrad" -> true;
              case "ftrl" -> update.sparse();
              case "adam" -> update.sparse() && new Optimizer(op).isLazy();
              default -> false;
            };
    CatchUp possible =
        switch (op.type()) {
          case "sgd", "momentum" ->
              decay.orElse(List.of()).stream().allMatch(each -> each.type().equals("scale"))
                  ? CatchUp.LINEAR
                  : CatchUp.NONE;
          case "rmsprop", "adadelta", "decayed_adagrad" ->
              decay.isEmpty() ? CatchUp.LINEAR : CatchUp.NONE;
          case "adam", "adamw" -> decay.isEmpty() ? CatchUp.ADAM : CatchUp.NONE;
          default -> CatchUp.NONE;
        };
    if (format.catchUp() == CatchUp.NONE) {
      if (movesAbsent && !allows(Deviation.Kind.ABSENT_ROWS)) {
        differs(
            update.site(),
            "the rows that a batch lacks never catch up, and its verdict does not say so");
      }
    } else if (!movesAbsent || format.catchUp() != possible || mode != Mode.SYNC) {
      differs(update.site(), "that kind of catch-up does not make up for its steps in this mode");
    }
  }

  /** Empty unless the op is the input's, and reads the same rate and other single values. */
  Optional<Inputs> inputs(Machine machine, Site site) {
    Op op = site.op();
    Op expected = wanted();
    Map<Integer, Term> parts = new HashMap<>();
    List<Term> unkept = new ArrayList<>();
    boolean dropsPower = false;
    for (OptimizerState.Average average : new OptimizerState(expected).averages()) {
      Optional<String> name = expected.firstInput(average.slot());
      if (!average.squares()
          && name.filter(this::isWholeTensor).isPresent()
          && partOf(name.get()).isEmpty()) {
        if (average.keeps() != 0 && !allows(Deviation.Kind.NO_MOMENTUM)) {
          differs(site, "no row holds \"" + name.get() + "\", and its verdict does not say so");
          return Optional.empty();
        }
        expected = new OptimizerState(expected).forgetting(average).withInput(average.slot());
        unkept.addAll(machine.read(site, op.input(average.slot())));
        op = op.withInput(average.slot());
        dropsPower = average.slot().equals(OptimizerState.FIRST_MOMENT);
      }
    }
    if (!Attributes.areAlike(expected, op) || !filledSlots(expected).equals(filledSlots(op))) {
      differs(site, "this " + op.type() + " op has other attributes or inputs");
      return Optional.empty();
    }
    Map<String, OptimizerState.Power> powers =
        takesSparseRows()
                && machine
                    .value(op.firstInput(OptimizerState.SECOND_POWER).orElse(""))
                    .isUnary("scale")
            ? new OptimizerState(wanted()).powersAhead()
            : Map.of();
    Map<String, Term> ahead = new HashMap<>();
    for (String slot : filledSlots(expected).keySet()) {
      String name = expected.input(slot).get(0);
      Term found = machine.read(site, op.input(slot).get(0));
      Optional<Integer> part = partOf(name);
      if (part.isPresent()) {
        parts.put(part.get(), found);
      } else if (dropsPower && slot.equals(OptimizerState.FIRST_POWER)) {
        unkept.add(found);
      } else if (!name.equals(new Optimizer(expected).gradient())) {
        if (isWholeTensor(name)) {
          differs(site, "no row holds \"" + name + "\"");
        }
        OptimizerState.Power power = powers.get(slot);
        if (power != null) {
          ahead.put(name, found);
          found = beforeAdvancing(site, found, power.base());
        }
        comparison.expect(
            "the " + slot + " of \"" + table + "\"",
            update.input(slot).orElseThrow(),
            found,
            site.describe());
      }
    }
    return withoutDecay(
            site, machine.value(new Optimizer(op).gradient()), requireNonNull(parts.get(0)))
        .map(gradient -> new Inputs(parts, unkept, gradient, ahead));
  }

  private Term beforeAdvancing(Site site, Term power, double base) {
    if (power.isUnary("scale")
        && power.op().number("bias", 0) == 0
        && (float) power.op().number("scale", 1) == (float) base) {
      return power.x();
    }
    differs(site, "its powers are not one step ahead");
    return power;
  }

  private boolean isWholeTensor(String name) {
    return comparison.input().step().tensor(name).filter(type -> type.rank() == 2).isPresent();
  }

  private Optional<List<Term>> withoutDecay(Site site, Term gradient, Term weights) {
    if (decay().isEmpty()) {
      return Optional.of(List.of(gradient));
    }
    List<Op> wanted = chain(decay().get(), comparison.terms().stored(table)::equals).orElseThrow();
    Multiset<Term> terms = Terms.addends(gradient);
    Optional<Term> found =
        terms.elementSet().stream()
            .filter(
                term ->
                    chain(term, weights::equals).filter(ops -> areAlike(wanted, ops)).isPresent())
            .findFirst();
    if (found.isEmpty()) {
      differs(site, "its gradient lacks the input's weight decay");
      return Optional.empty();
    }
    terms.remove(found.get());
    return Optional.of(List.copyOf(terms));
  }

  private static boolean areAlike(List<Op> some, List<Op> others) {
    return some.size() == others.size()
        && IntStream.range(0, some.size())
            .allMatch(at -> Attributes.areAlike(some.get(at), others.get(at)));
  }

  /** The ops that make a term from its source, if each reads nothing but the one before. */
  private static Optional<List<Op>> chain(Term term, Predicate<Term> isSource) {
    List<Op> ops = new ArrayList<>();
    Term next = term;
    while (!isSource.test(next)) {
      if (!next.isUnary(next.op().type())) {
        return Optional.empty();
      }
      ops.add(next.op());
      next = next.x();
    }
    return Optional.of(ops);
  }

  private static Map<String, Integer> filledSlots(Op op) {
    Map<String, Integer> sizes = new TreeMap<>();
    for (Slot slot : op.inputs()) {
      if (!slot.arguments().isEmpty()) {
        sizes.put(slot.name(), slot.arguments().size());
      }
    }
    return sizes;
  }

  private boolean allows(Deviation.Kind kind) {
    return comparison.input().promises().allows(table, kind);
  }

  void differs(Site site, String how) {
    comparison
        .findings()
        .different(
            site.describe(), "the update of \"" + table + "\" differs from the input's: " + how);
  }
}
