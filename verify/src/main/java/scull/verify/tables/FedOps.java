package scull.verify.tables;

import static scull.ir.TensorType.UNKNOWN;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Value;
import scull.ir.op.FedIds;
import scull.ir.op.Lookup;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.verify.step.Comparison;
import scull.verify.symbolic.Joined;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/**
 * Runs the ops on ids that the launcher carries out, and takes what is computed from joined ids
 * apart again, into the values that the input has for each slot.
 */
final class FedOps {
  private static final String GRADIENT = Slots.gradientOf(Slots.OUT);
  private static final String GRADIENTS = Slots.gradientOf(Slots.X);

  /** A list of ids, with a table's rows for it. */
  private record Slot(Term rows, boolean isSequence) {}

  /** The rows of joined ids, added up by cell. */
  private record Pooled(Term ids, List<Slot> slots, long width) {}

  /** For each slot of those, the gradient of its columns. */
  private record Columns(Pooled of, List<Term> gradients) {}

  private record Shape(Term ids, long width) {}

  private final Comparison comparison;
  private final Terms terms;
  private final boolean isInPaddlesLoop;
  private final Map<Term, Term> cells = new HashMap<>();
  private final Map<Term, Term> samples = new HashMap<>();
  private final Map<Term, Shape> shapes = new HashMap<>();
  private final Map<Term, Boolean> sequences = new HashMap<>();
  private final Map<Term, Pooled> pooled = new HashMap<>();
  private final Map<Term, Columns> columns = new HashMap<>();

  /** The input's matrices that have one row of a slot for each sample. */
  private final Map<Slot, Term> matrices = new HashMap<>();

  /** By its rows and the gradient of their sums, the input's gradient for a sequence. */
  private final Map<List<Term>, Term> repeats = new HashMap<>();

  FedOps(Comparison comparison, boolean isInPaddlesLoop) {
    this.comparison = comparison;
    this.terms = comparison.terms();
    this.isInPaddlesLoop = isInPaddlesLoop;
  }

  boolean runs(Machine machine, Site site) {
    Op op = site.op();
    if (isInPaddlesLoop && FedIds.needsLauncher(op)) {
      comparison.findings().value(site.describe(), "Paddle's own loop has no such op");
    }
    return switch (op.type()) {
      case FedIds.JOIN -> joins(machine, site);
      case FedIds.DISTINCT -> findsDistinct(machine, site);
      case "lookup_table_v2_grad" -> !cells.isEmpty() && pools(machine, site);
      case "lookup_table_v2" -> !cells.isEmpty() && gathers(machine, site);
      case "concat", "concat_grad" -> !pooled.isEmpty() && splices(machine, site);
      default -> false;
    };
  }

  private boolean joins(Machine machine, Site site) {
    Op op = site.op();
    if (cells.isEmpty()) {
      readInput();
    }
    List<Term> lists = machine.read(site, RemoteOps.ids(op));
    for (String name : RemoteOps.ids(op)) {
      TensorType type = machine.tensor(name).orElse(TensorType.of(DataType.FLOAT32));
      if (machine.value(name).kind() != Term.Kind.FED
          || type.dataType() != DataType.INT64
          || !type.shape().equals(List.of(UNKNOWN, 1L))
          || type.lodLevel() > 1) {
        refuse(site, name, "a feed with one id or one sequence for each sample");
      }
      sequences.put(machine.value(name), type.lodLevel() > 0);
    }
    Term ids = Joined.of(terms, lists);
    long width = op.integer(FedIds.WIDTH, 0);
    write(machine, site, Slots.OUT, ids);
    cells.put(write(machine, site, FedIds.CELLS, terms.symbol("the cells of", ids)), ids);
    samples.put(write(machine, site, FedIds.SAMPLES, terms.symbol("the samples of", ids)), ids);
    Term shape = terms.symbol(width + " columns for each cell of", ids);
    shapes.put(write(machine, site, FedIds.SHAPE, shape), new Shape(ids, width));
    return true;
  }

  private static Term write(Machine machine, Site site, String slot, Term value) {
    site.op().firstOutput(slot).ifPresent(name -> machine.write(site, name, value));
    return value;
  }

  private void refuse(Site site, String name, String wanted) {
    comparison
        .findings()
        .value(site.describe(), "the launcher needs " + wanted + ", and \"" + name + "\" is none");
  }

  /** Runs the stock ops that it stands for. */
  private boolean findsDistinct(Machine machine, Site site) {
    Op op = site.op();
    for (String name : RemoteOps.ids(op)) {
      if (!isKnownAhead(machine, name)) {
        refuse(site, name, "a feed or a joined list");
      }
    }
    List<String> lists = new ArrayList<>(RemoteOps.ids(op));
    lists.add(0, scratch(0));
    List.of(
            Op.of("fill_constant")
                .with("str_value", Value.of(Long.toString(RemoteOps.SKIPPED_KEY)))
                .withOutput(Slots.OUT, scratch(0)),
            Op.of("concat").withInput(Slots.X, lists).withOutput(Slots.OUT, scratch(1)),
            Op.of("unique")
                .withInput(Slots.X, scratch(1))
                .withOutput(Slots.OUT, op.output(Slots.OUT))
                .withOutput("Index", op.output(FedIds.POSITIONS)))
        .forEach(each -> machine.run(in(site, each)));
    return true;
  }

  private static boolean isKnownAhead(Machine machine, String ids) {
    Site writer = machine.writers().get(ids);
    if (writer == null) {
      return machine.value(ids).kind() == Term.Kind.FED;
    }
    return FedIds.ofJoin(writer.op(), Slots.OUT).equals(Optional.of(ids))
        || (FedIds.isSideBySide(writer.op())
            && writer.op().inputNames().stream()
                .allMatch(
                    name -> !machine.writers().containsKey(name) && isKnownAhead(machine, name)));
  }

  /** No variable has such a name. */
  private static String scratch(int number) {
    return "\0" + number;
  }

  private static Site in(Site site, Op op) {
    return new Site(site.file(), site.block(), site.index(), op);
  }

  /** A segment sum of the rows of joined ids. */
  private boolean pools(Machine machine, Site site) {
    Lookup sum = Lookup.gradient(site.op()).orElse(null);
    if (sum == null || sum.hasSparseGradient() || sum.padding() != Lookup.NO_PADDING) {
      return false;
    }
    Term ids = cells.get(machine.value(sum.ids()));
    Shape shape = shapes.get(machine.value(sum.table()));
    Term view = machine.value(sum.outputGradient()).flat();
    if (ids == null
        || shape == null
        || !shape.ids().equals(ids)
        || view.kind() != Term.Kind.VIEW
        || !view.argument(0).argument(1).equals(ids)
        || widthOf(view.argument(0)) != shape.width()) {
      return false;
    }
    Term rows = view.argument(0);
    List<Slot> slots =
        Joined.parts(ids).stream()
            .map(
                list ->
                    new Slot(
                        terms.of(Term.Kind.ROWS, rows.detail(), rows.argument(0), list),
                        sequences.getOrDefault(list, false)))
            .toList();
    Term result = terms.symbol("the sum in each cell of", rows);
    pooled.put(
        write(machine, site, Slots.gradientOf(Lookup.TABLE), result),
        new Pooled(ids, slots, shape.width()));
    return true;
  }

  private long widthOf(Term rows) {
    return comparison
        .input()
        .step()
        .tensor(rows.argument(0).detail().toString())
        .filter(table -> table.rank() == 2)
        .map(table -> table.shape().get(1))
        .orElse(UNKNOWN);
  }

  /** Runs a concat of pooled rows, or its gradient, as one of each slot's matrix. */
  private boolean splices(Machine machine, Site site) {
    Op op = site.op();
    List<String> given = op.input(Slots.X);
    boolean isForward = op.type().equals("concat");
    if (given.stream().allMatch(name -> sideBySide(machine.value(name)).isEmpty())
        || Math.abs(op.integer("axis", 0)) != 1
        || !op.input("AxisTensor").isEmpty()
        || (!isForward && op.output(GRADIENTS).size() != given.size())) {
      return false;
    }
    List<String> inputs = new ArrayList<>();
    List<String> gradients = new ArrayList<>();
    Map<String, Pooled> wide = new HashMap<>();
    Map<String, Integer> firsts = new HashMap<>();
    for (int at = 0; at < given.size(); at++) {
      String gradient = isForward ? "" : op.output(GRADIENTS).get(at);
      Pooled found = sideBySide(machine.value(given.get(at))).orElse(null);
      if (found == null) {
        inputs.add(given.get(at));
        gradients.add(gradient);
        continue;
      }
      wide.put(gradient, found);
      firsts.put(gradient, inputs.size());
      for (Slot slot : found.slots()) {
        String name = scratch(inputs.size());
        machine.receive(
            name, matrices.getOrDefault(slot, terms.symbol("the pooled rows of", slot.rows())));
        inputs.add(name);
        gradients.add(Slots.gradientOf(name));
      }
    }
    Op plain = op.withInput(Slots.X, inputs);
    machine.run(in(site, isForward ? plain : plain.withOutput(GRADIENTS, gradients)));
    if (!isForward) {
      wide.forEach(
          (name, of) -> {
            int first = firsts.getOrDefault(name, 0);
            List<Term> parts =
                gradients.subList(first, first + of.slots().size()).stream()
                    .map(machine::value)
                    .toList();
            Term all = terms.symbol("side by side", parts.toArray(Term[]::new));
            columns.put(all, new Columns(of, parts));
            machine.write(site, name, all);
          });
    }
    return true;
  }

  private Optional<Pooled> sideBySide(Term term) {
    return Optional.ofNullable(pooled.get(term.flat()))
        .filter(found -> term.isMatrixOf(found.slots().size() * found.width()));
  }

  /** Gives each id the gradient of its cell, or the count of its sample. */
  private boolean gathers(Machine machine, Site site) {
    Lookup gather = Lookup.forward(site.op()).orElse(null);
    if (gather == null || gather.padding() != Lookup.NO_PADDING) {
      return false;
    }
    Term positions = machine.value(gather.ids());
    Term matrix = machine.value(gather.table());
    if (samples.containsKey(positions) && matrix.isMatrixOf(1)) {
      machine.write(site, gather.output(), matrix.flat());
      return true;
    }
    Columns found = columns.get(matrix.flat());
    if (found == null
        || !found.of().ids().equals(cells.get(positions))
        || !matrix.isMatrixOf(found.of().width())) {
      return false;
    }
    List<Term> lists = new ArrayList<>();
    for (Slot slot : found.of().slots()) {
      Term gradient = found.gradients().get(lists.size());
      lists.add(
          slot.isSequence()
              ? repeats.getOrDefault(
                  List.of(slot.rows(), gradient), terms.symbol("for each step", gradient))
              : gradient);
    }
    machine.write(site, gather.output(), Joined.of(terms, lists));
    return true;
  }

  /** The input's ops carry attributes that the job has no need of, so its own terms are used. */
  private void readInput() {
    Machine input = comparison.input().step();
    for (Site site : input.sites(0)) {
      Op op = site.op();
      if (op.type().equals("concat")) {
        op.input(Slots.X).forEach(name -> noteMatrix(input.value(name)));
      }
      for (String name :
          op.type().equals("sequence_pool_grad") ? op.output(GRADIENTS) : List.<String>of()) {
        Term result = input.value(name);
        if (result.is("sequence_pool_grad", GRADIENTS) && result.inputs(GRADIENT).size() == 1) {
          summedRows(result)
              .ifPresent(
                  rows ->
                      repeats.put(List.of(rows, result.inputs(GRADIENT).get(0).flat()), result));
        }
      }
    }
  }

  private void noteMatrix(Term term) {
    if (term.kind() == Term.Kind.VIEW) {
      if (term.detail().equals(List.of(UNKNOWN, widthOf(term.argument(0))))
          && term.argument(1).kind() == Term.Kind.SYMBOL) {
        matrices.put(new Slot(term.argument(0), false), term);
      }
    } else if (term.flat().is("sequence_pool")) {
      summedRows(term.flat())
          .filter(
              rows ->
                  term.isMatrixOf(widthOf(rows))
                      || (term.is("sequence_pool")
                          && term.x().detail().equals(List.of(UNKNOWN, widthOf(rows)))))
          .ifPresent(rows -> matrices.put(new Slot(rows, true), term));
    }
  }

  /** The rows that a pooling op or its gradient reads, if it sums them by their ids' sequences. */
  private Optional<Term> summedRows(Term pool) {
    return pool.inputs(Slots.X).stream()
        .findFirst()
        .filter(view -> pool.op().text("pooltype").equals("SUM"))
        .filter(view -> pool.op().number("pad_value", 0) == 0 && view.kind() == Term.Kind.VIEW)
        .filter(view -> view.argument(1).equals(view.argument(0).argument(1)))
        .map(view -> view.argument(0));
  }
}
