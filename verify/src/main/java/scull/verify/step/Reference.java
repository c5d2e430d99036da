package scull.verify.step;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.LinkedHashMultimap;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import com.google.common.collect.SetMultimap;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.Set;
import java.util.function.DoubleUnaryOperator;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Slot;
import scull.ir.Var;
import scull.ir.op.DataNorm;
import scull.ir.op.Lookup;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;
import scull.ir.op.OptimizerState;
import scull.ir.op.Slots;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Product;
import scull.verify.symbolic.ShapedOps;
import scull.verify.symbolic.Side;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Surroundings;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/** One step of the input program, which says what a job must compute. */
public final class Reference {
  /**
   * A run of an optimizer op, with what it read in each slot.
   *
   * @param sparse for a pushed table, whether its gradient still lists rows
   */
  public record Update(Site site, Map<String, Term> inputs, boolean sparse) {
    public Term gradient() {
      return requireNonNull(inputs.get("Grad"));
    }

    public Optional<Term> input(String slot) {
      return Optional.ofNullable(inputs.get(slot));
    }
  }

  private final Side side;
  private final Promises promises;
  private final Set<String> pushed;
  private final Set<String> feeds;
  private final Machine startup;
  private final Machine step;
  private final Optional<ShapedOps.Rules> rules;
  private final ListMultimap<String, Update> updates =
      MultimapBuilder.linkedHashKeys().arrayListValues().build();
  private final Set<String> trained = new LinkedHashSet<>();
  private final SetMultimap<String, Long> paddings = LinkedHashMultimap.create();
  private final ListMultimap<String, Term> gradientIds = ArrayListMultimap.create();
  private final Map<String, Term> beforeUpdates = new HashMap<>();
  private final Map<String, List<String>> counts = new HashMap<>();
  private final Map<String, Double> strides = new HashMap<>();
  private final Map<String, Double> bases = new HashMap<>();
  private final Map<String, Double> summaryDecays = new HashMap<>();
  private final Set<String> metrics = new LinkedHashSet<>();
  private final Set<String> readUnset = new HashSet<>();

  /**
   * @param pushed the tables whose gradients go to table servers, which merge rows by themselves
   */
  public Reference(Programs input, Set<String> usersNames, Promises promises, Set<String> pushed) {
    this(input, usersNames, promises, pushed, List.of());
  }

  /**
   * @param rewritten the programs that it is compared with, if their ops may be batched or fused
   */
  public Reference(
      Programs input,
      Set<String> usersNames,
      Promises promises,
      Set<String> pushed,
      List<Program> rewritten) {
    this.side = new Side(new Terms(), usersNames::contains);
    this.promises = promises;
    this.pushed = pushed;
    this.feeds = Machine.feeds(input.main());
    this.startup = Machine.started(side.opposite(), input.startupFile(), input.startup());
    this.step = new Machine(side, input.mainFile(), input.main(), new Local());
    this.rules = ShapedOps.Rules.of(input.main(), rewritten, side.terms());
    rules.ifPresent(step::follow);
    input
        .main()
        .allOps()
        .forEach(op -> Optimizer.of(op).ifPresent(found -> trained.add(found.parameter())));
    step.run(0);
  }

  public Side side() {
    return side;
  }

  public Optional<ShapedOps.Rules> rules() {
    return rules;
  }

  public Promises promises() {
    return promises;
  }

  public Machine startup() {
    return startup;
  }

  public Machine step() {
    return step;
  }

  public boolean isStored(String name) {
    return step.var(name).filter(Var::persistable).isPresent();
  }

  public boolean isFeed(String name) {
    return promises.feeds().contains(name) || feeds.contains(name);
  }

  /** Whether the input too reads this variable without setting it. */
  public boolean readsUnset(String name) {
    return readUnset.contains(name);
  }

  /** What a variable holds when the step starts. */
  public Term entry(String name) {
    Terms terms = side.terms();
    return isStored(name)
        ? terms.stored(name)
        : isFeed(name) ? terms.of(Term.Kind.FED, name) : terms.unset();
  }

  /** The parameters of optimizer ops, in branches too. */
  public Set<String> trained() {
    return trained;
  }

  public List<Update> updates(String parameter) {
    return updates.get(parameter);
  }

  public Set<String> metrics() {
    return metrics;
  }

  /** The row that every lookup of a table pads with, so that none reads it; otherwise -1. */
  public long unreadRow(String table) {
    return paddings.get(table).size() == 1 ? paddings.get(table).iterator().next() : -1;
  }

  /** The variables with the shows and the clicks, if a lookup of the table names them. */
  public Optional<List<String>> counts(String table) {
    return Optional.ofNullable(counts.get(table));
  }

  /** The ids of each lookup that adds to a table's gradient. */
  public List<Term> gradientIds(String table) {
    return gradientIds.get(table);
  }

  /** A variable as the forward and backward passes leave it. */
  public Term beforeUpdates(String name) {
    return beforeUpdates.getOrDefault(name, entry(name));
  }

  /** For a statistic of data_norm, how it decays at each step. */
  public Optional<Double> summaryDecay(String name) {
    return Optional.ofNullable(summaryDecays.get(name));
  }

  /** A value as a product, with the stored variables that never change as their numbers. */
  public Product product(Term value) {
    return Product.of(
        value,
        side.terms(),
        term ->
            term.kind() == Term.Kind.STORED
                    && term.detail() instanceof String name
                    && !step.writers().containsKey(name)
                    && !promises.schedules().containsKey(name)
                    && initial(name).isPresent()
                ? startup.value(name)
                : term);
  }

  /** The number that the startup program fills a variable with. */
  public OptionalDouble initial(String name) {
    Product product = Product.of(startup.value(name), side.terms(), term -> term);
    return product.isNumber() ? OptionalDouble.of(product.number()) : OptionalDouble.empty();
  }

  /** For a step counter, or a power of one of Adam's betas, its value after so many steps. */
  Optional<DoubleUnaryOperator> counter(String name) {
    return Optional.ofNullable(strides.get(name))
        .<DoubleUnaryOperator>map(stride -> steps -> initial(name).orElse(0) + stride * steps)
        .or(
            () ->
                Optional.ofNullable(bases.get(name))
                    .map(base -> steps -> initial(name).orElse(0) * Math.pow(base, steps)));
  }

  private final class Local implements Surroundings {
    private final Set<String> pushedGradients = new HashSet<>();
    private final Set<String> sparseGradients = new HashSet<>();

    @Override
    public Term entry(String name) {
      return Reference.this.entry(name);
    }

    @Override
    public boolean runs(Machine machine, Site site) {
      Op op = site.op();
      note(machine, site);
      noteForm(op);
      Optional<Lookup> gradient =
          Lookup.gradient(op).filter(found -> pushed.contains(found.table()));
      if (gradient.isPresent() && op.outputNames().size() == 1) {
        gradientIds.put(gradient.get().table(), machine.value(gradient.get().ids()).flat());
        pushedGradients.addAll(op.outputNames());
        machine.write(
            site, op.outputNames().get(0), machine.lookups().gradient(machine, site, false));
        return true;
      }
      if (pushedGradients.isEmpty() || Collections.disjoint(pushedGradients, op.input(Slots.X))) {
        return false;
      }
      pushedGradients.addAll(op.outputNames());
      boolean changesForm =
          op.type().equals("merge_selected_rows")
              || op.type().equals("get_tensor_from_selected_rows");
      if (changesForm) {
        op.outputNames()
            .forEach(name -> machine.write(site, name, machine.value(op.input(Slots.X).get(0))));
      }
      return changesForm;
    }

    /** Paddle cannot clip sparse rows by value, so such a gradient counts as dense. */
    private void noteForm(Op op) {
      List<String> terms = op.type().equals("grad_add") ? op.inputNames() : op.input(Slots.X);
      boolean sparse =
          Lookup.gradient(op)
              .map(Lookup::hasSparseGradient)
              .orElseGet(
                  () ->
                      !terms.isEmpty()
                          && sparseGradients.containsAll(terms)
                          && !op.type().equals("clip")
                          && !op.type().equals("get_tensor_from_selected_rows"));
      if (sparse) {
        sparseGradients.addAll(op.outputNames());
      } else if (!sparseGradients.isEmpty()) {
        op.outputNames().forEach(sparseGradients::remove);
      }
    }

    private void note(Machine machine, Site site) {
      Op op = site.op();
      Optimizer.of(op)
          .ifPresent(
              optimizer -> {
                Map<String, Term> inputs = new HashMap<>();
                for (Slot slot : op.inputs()) {
                  slot.arguments().forEach(name -> inputs.put(slot.name(), machine.value(name)));
                }
                updates.put(
                    optimizer.parameter(),
                    new Update(site, inputs, sparseGradients.contains(optimizer.gradient())));
                if (pushed.contains(optimizer.parameter())) {
                  new OptimizerState(op)
                      .powers()
                      .forEach(power -> bases.put(power.variable(), power.base()));
                }
              });
      Lookup.forward(op)
          .ifPresent(
              lookup -> {
                paddings.put(lookup.table(), lookup.padding());
                if (lookup.entry().size() == 3
                    && lookup.entry().get(0).equals("show_click_entry")) {
                  counts.putIfAbsent(lookup.table(), lookup.entry().subList(1, 3));
                }
              });
      DataNorm.forward(op)
          .ifPresent(
              norm -> norm.statistics().forEach(name -> summaryDecays.put(name, norm.decay())));
      if (op.type().equals("increment") && op.inputNames().equals(op.outputNames())) {
        op.outputNames().stream()
            .filter(Reference.this::isStored)
            .forEach(name -> strides.put(name, op.number("step", 1)));
      }
      if (OpTraits.has(op, OpTraits.Trait.METRIC)) {
        metrics.addAll(op.outputNames());
      }
    }

    @Override
    public void reads(Site site, String name, Term value) {
      if (value.kind() == Term.Kind.SYMBOL) {
        readUnset.add(name);
      }
    }

    @Override
    public Term writes(Site site, String name, Term value) {
      if (!Optimizer.isUpdate(site.op())) {
        beforeUpdates.put(name, value);
      }
      return value;
    }
  }
}
