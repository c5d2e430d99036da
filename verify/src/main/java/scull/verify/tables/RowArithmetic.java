package scull.verify.tables;

import static scull.plan.facts.RowFormat.SKIPPED_KEY;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import scull.ir.op.Lookup;
import scull.ir.op.Optimizer;
import scull.ir.op.Optimizer.AdamConstant;
import scull.ir.op.Slots;
import scull.plan.facts.Counting;
import scull.plan.facts.RowFormat;
import scull.verify.symbolic.Evaluator;
import scull.verify.symbolic.Matrix;
import scull.verify.symbolic.Term;

/**
 * Runs the ops between a table's stored rows and the user's own on a {@link SampleTable}. Each
 * method gives what is wrong, if anything is.
 *
 * @param firstProbes the value of each probe when training starts
 * @param unreadRow the row that every lookup pads with, or -1
 */
record RowArithmetic(
    RowSymbols symbols,
    RowFormat format,
    int width,
    IdleSteps idle,
    List<Term> firstProbes,
    long unreadRow) {
  /** Samples of a step's counts. */
  private static final Matrix SHOWS = column(row -> 1 + row / 4);

  private static final Matrix CLICKS = column(row -> row % 2);

  /** Keys, and the rows and the counts that are pushed for them. */
  record Sent(Term keys, Term rows, Term shows, Term clicks) {}

  /**
   * One run of the optimizer on a block of rows, with its way to the servers.
   *
   * @param keys the distinct keys of the gradient
   * @param inputs what the op reads, by the number of the part
   * @param creation empty if the table admits its keys
   * @param waits the condition of the loop that waits for new rows, at first and after each round
   */
  record Step(
      Term keys,
      Map<Integer, Term> inputs,
      Optional<Sent> creation,
      List<Term> waits,
      Sent change) {}

  private static Matrix column(IntUnaryOperator value) {
    return new Matrix(SampleTable.KEYS.rows(), 1, (row, column) -> value.applyAsInt(row));
  }

  /** Some are just too large for their shows, and the others just small enough. */
  private Matrix lots() {
    return new Matrix(
        SHOWS.rows(),
        1,
        (row, column) ->
            SHOWS.at(row, 0) * format.counting().chance() * (row % 2 == 0 ? 0.99 : 1.01));
  }

  /** The counts of a push are judged elsewhere, so any will do. */
  private Optional<Matrix> sample(Term term, Sent change) {
    if (term.is("uniform_random_batch_size_like")
        && term.op().number("min", -1) == 0
        && term.op().number("max", 1) == 1
        && term.op().integer("seed", 0) == 0) {
      return Optional.of(lots());
    }
    boolean isFilled = term.is("fill_constant_batch_size_like");
    return term.equals(change.shows())
        ? Optional.of(SHOWS)
        : Optional.of(CLICKS).filter(any -> term.equals(change.clicks()) && !isFilled);
  }

  /** Whether these are what lookups should now give for the keys. */
  Optional<String> faultOfRead(Term keys, Term weights) {
    SampleTable servers = samples();
    Matrix found = evaluator(keys, servers, term -> Optional.empty()).of(weights);
    Counting counting = format.counting();
    int counts = counting.asColumns() ? Counting.COLUMNS : 0;
    boolean right =
        found.rows() == SampleTable.KEYS.rows()
            && found.columns() == width
            && IntStream.range(1, found.rows())
                .allMatch(
                    row -> {
                      double key = SampleTable.KEYS.at(row, 0);
                      double[] wanted =
                          counting.admits() && servers.mark(key) == 0
                              ? new double[width]
                              : idle.since(servers.lastStep(key), servers.values(key)).row(0);
                      double[] trained = Arrays.copyOfRange(wanted, counts, width);
                      return Arrays.equals(
                              found.row(row), 0, counts, servers.counts(key), 0, counts)
                          && SampleTable.agree(
                              trained, Arrays.copyOfRange(found.row(row), counts, width), trained);
                    });
    return right ? Optional.empty() : Optional.of(misread(0));
  }

  /** Whether each term is that part of the keys' rows. */
  Optional<String> faultOfParts(Term keys, Map<Integer, Term> parts) {
    SampleTable servers = samples();
    Evaluator values = evaluator(keys, servers, term -> Optional.empty());
    return parts.entrySet().stream()
        .flatMap(
            part ->
                faultOfPart(part.getKey(), values.of(part.getValue()), SampleTable.KEYS, servers)
                    .stream())
        .findFirst();
  }

  /** Computes a term of which only the shape may depend on the keys or the probes. */
  Matrix constant(Term keys, Term term) {
    return evaluator(keys, samples(), other -> binding(other, 0, 1)).of(term);
  }

  /** Adam's first step leaves a large average for its square, which a floor must not raise. */
  private SampleTable samples() {
    Optimizer adam = new Optimizer(idle.optimizer());
    double first = 0;
    if (adam.hasAdamKernel() && format.catchUp() == RowFormat.CatchUp.NONE) {
      first =
          (1 - adam.valueOf(AdamConstant.BETA1)) / Math.sqrt(1 - adam.valueOf(AdamConstant.BETA2));
    }
    return new SampleTable(format, width, Math.max(0.3, Math.min(0.9 * first, 3)));
  }

  private Optional<Matrix> binding(Term term, int pusher, int pushers) {
    return Optional.ofNullable(
            Map.of(symbols.pusher(), pusher, symbols.pushers(), pushers).get(term))
        .map(Matrix::of);
  }

  /**
   * @param pushers how many trainers take this step on the same keys
   */
  Optional<String> faultOfStep(Step step, int pushers) {
    SampleTable before = samples();
    SampleTable after = samples();
    List<String> faults = new ArrayList<>();
    for (int index = 0; index < pushers && faults.isEmpty(); index++) {
      int pusher = index;
      Function<Term, Optional<Matrix>> given =
          term ->
              binding(term, pusher, pushers)
                  .or(() -> sample(term, step.change()))
                  .or(() -> symbols.updatedPart(term).map(part -> updated(before, part)));
      Evaluator values = evaluator(step.keys(), before, given);
      Matrix keys = values.of(step.change().keys());
      step.inputs()
          .forEach(
              (part, term) ->
                  faultOfPart(part, values.of(term), keys, before).ifPresent(faults::add));
      step.creation()
          .flatMap(sent -> create(step, sent, values, given, after))
          .ifPresent(faults::add);
      Matrix change = values.of(step.change().rows());
      if (!fits(keys, change)) {
        return Optional.of("the pushed rows do not have the stored rows' shape");
      }
      IntStream.range(0, keys.rows()).forEach(row -> after.push(keys.at(row, 0), change.row(row)));
    }
    return faults.stream().findFirst().or(() -> faultOfResult(step, before, after));
  }

  private boolean fits(Matrix keys, Matrix rows) {
    return keys.rows() == SampleTable.KEYS.rows()
        && rows.rows() == keys.rows()
        && rows.columns() == format.storedWidth(width);
  }

  /** Pushes the marks of new rows one by one. The loop must go on until the last has arrived. */
  private Optional<String> create(
      Step step,
      Sent creation,
      Evaluator values,
      Function<Term, Optional<Matrix>> given,
      SampleTable servers) {
    Matrix keys = values.of(creation.keys());
    Matrix marks = values.of(creation.rows());
    if (!fits(keys, marks)) {
      return Optional.of("the rows that make new keys known do not have the stored rows' shape");
    }
    boolean enters = !values.of(step.waits().get(0)).isAll(0);
    for (int row = 0; row <= keys.rows(); row++) {
      Evaluator polled =
          evaluator(
              step.keys(),
              samples(),
              term ->
                  symbols
                      .keysOfPolled(term)
                      .map(asked -> servers.pull(values.of(asked)))
                      .or(() -> given.apply(term)));
      boolean waits = enters && !polled.of(step.waits().get(1)).isAll(0);
      boolean isPending =
          IntStream.range(row, keys.rows())
              .mapToDouble(later -> keys.at(later, 0))
              .anyMatch(key -> key != (double) SKIPPED_KEY && !servers.has(key));
      if (waits != isPending) {
        return Optional.of(
            isPending
                ? "the step does not wait until every new row exists, so first changes would be lost"
                : "the wait for new rows never ends");
      }
      if (row < keys.rows()) {
        servers.push(keys.at(row, 0), marks.row(row));
      }
    }
    return Optional.empty();
  }

  private Optional<String> faultOfResult(Step step, SampleTable before, SampleTable after) {
    for (int row = 1; row < SampleTable.KEYS.rows(); row++) {
      double key = SampleTable.KEYS.at(row, 0);
      boolean isNew = before.mark(key) == 0;
      boolean isMarked = !isNew || isAdmitted(row, before);
      if ((isNew && isMarked) ? after.mark(key) < 1 : after.mark(key) != before.mark(key)) {
        return Optional.of("a row's mark does not say what the row holds after the step");
      }
      boolean hasRow = isMarked || format.counting().leastShows() > 0;
      if (after.has(key) != hasRow || (hasRow && !isCounted(step, row, before, after))) {
        return Optional.of("the servers do not count the step's shows and clicks");
      }
      if (isNew && format.counting().admits()) {
        continue;
      }
      if (format.catchUp() != RowFormat.CatchUp.NONE && after.lastStep(key) != SampleTable.STEPS) {
        return Optional.of("a row does not record the step of its last update");
      }
      Matrix old = before.values(key);
      Matrix stored = after.values(key);
      for (int part = 0; part < old.rows(); part++) {
        double[] wanted =
            step.inputs().containsKey(part) ? updated(before, part).row(row) : old.row(part);
        if (!SampleTable.agree(wanted, stored.row(part), old.row(part))) {
          return Optional.of(
              "the servers do not end with the optimizer's result for " + name(part));
        }
      }
    }
    return Optional.empty();
  }

  private boolean isAdmitted(int row, SampleTable servers) {
    Counting counting = format.counting();
    double shows = SHOWS.at(row, 0);
    return counting.chance() > 0
        ? shows * counting.chance() >= lots().at(row, 0)
        : !counting.admits()
            || servers.counts(SampleTable.KEYS.at(row, 0))[0] + shows >= counting.leastShows();
  }

  private boolean isCounted(Step step, int row, SampleTable before, SampleTable after) {
    double key = SampleTable.KEYS.at(row, 0);
    double clicks =
        sample(step.change().clicks(), step.change()).map(all -> all.at(row, 0)).orElse(0.0);
    return !format.counting().travels()
        || Arrays.equals(
            after.counts(key),
            new double[] {
              before.counts(key)[0] + SHOWS.at(row, 0), before.counts(key)[1] + clicks
            });
  }

  private Optional<String> faultOfPart(int part, Matrix found, Matrix keys, SampleTable servers) {
    boolean right =
        found.rows() == keys.rows()
            && IntStream.range(0, keys.rows())
                .filter(row -> keys.at(row, 0) != (double) SKIPPED_KEY)
                .allMatch(
                    row -> {
                      double key = SampleTable.KEYS.at(row, 0);
                      double[] wanted =
                          idle.since(servers.lastStep(key), servers.values(key)).row(part);
                      return SampleTable.agree(wanted, found.row(row), wanted);
                    });
    return right ? Optional.empty() : Optional.of(misread(part));
  }

  private String misread(int part) {
    return "what is read as "
        + name(part)
        + " is not the stored value with its start"
        + (format.catchUp() == RowFormat.CatchUp.NONE ? "" : " and its catch-up");
  }

  private String name(int part) {
    return part == 0 ? "the weights" : "\"" + format.state().get(part - 1).variable() + "\"";
  }

  /** Any values will do for the optimizer's results, if no two are alike. */
  private Matrix updated(SampleTable before, int part) {
    return Matrix.ofRows(
        SampleTable.KEYS.rows(),
        width,
        row -> {
          double[] old = before.values(SampleTable.KEYS.at(row, 0)).row(part);
          return IntStream.range(0, width)
              .mapToDouble(
                  column -> 1.5 * old[column] + 0.01 * (1 + row + Math.sin(part + 3 * column)))
              .toArray();
        });
  }

  /** The keys from which this term leaves out the row that nothing reads; otherwise the term. */
  Term withPadding(Term term) {
    if (!term.is("where", List.of("Condition", Slots.X, Slots.Y))
        || unreadRow == Lookup.NO_PADDING) {
      return term;
    }
    Term condition = term.inputs("Condition").get(0);
    Term instead = term.x();
    boolean skips =
        instead.isBinary("elementwise_add")
            && instead.x().is("fill_constant_batch_size_like")
            && instead.x().op().number("value", 0) == 0
            && instead.y().isConstant((double) SKIPPED_KEY);
    return skips
            && condition.isBinary("equal")
            && condition.x().equals(term.y())
            && condition.y().isConstant((double) unreadRow)
        ? term.y()
        : term;
  }

  private Evaluator evaluator(
      Term keys, SampleTable servers, Function<Term, Optional<Matrix>> given) {
    Evaluator[] itself = new Evaluator[1];
    itself[0] =
        new Evaluator(
            term ->
                withPadding(term).flat().equals(keys.flat())
                    ? Optional.of(SampleTable.KEYS)
                    : given
                        .apply(term)
                        .or(
                            () ->
                                symbols
                                    .keysOfPulled(term)
                                    .map(asked -> servers.pull(itself[0].of(asked))))
                        .or(() -> borrowed(term, keys, servers))
                        .or(() -> symbols.probedPart(term).map(this::probe)));
    return itself[0];
  }

  private Optional<Matrix> borrowed(Term term, Term keys, SampleTable servers) {
    return symbols
        .borrowedPart(term)
        .filter(part -> term.argument(0).flat().equals(keys.flat()))
        .map(
            part ->
                Matrix.ofRows(
                    SampleTable.KEYS.rows(),
                    width,
                    row -> servers.values(SampleTable.KEYS.at(row, 0)).row(part)));
  }

  /** Row {@code s} is what the idle steps after step {@code s} have made of the first row. */
  private Matrix probe(int part) {
    Evaluator constants = new Evaluator(term -> Optional.empty());
    List<Matrix> first = firstProbes.stream().map(constants::of).toList();
    int columns = first.stream().mapToInt(Matrix::columns).min().orElse(0);
    Matrix known =
        new Matrix(first.size(), columns, (each, column) -> first.get(each).at(0, column));
    return Matrix.ofRows(SampleTable.STEPS, columns, last -> idle.since(last, known).row(part));
  }
}
