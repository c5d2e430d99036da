package scull.verify.tables;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.Iterables;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import scull.plan.facts.Counting;
import scull.plan.facts.Deviation;
import scull.plan.facts.RowFormat;
import scull.plan.facts.RuleKind;
import scull.plan.spec.Mode;
import scull.serialization.tables.DescribedTable;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.step.Protocol;
import scull.verify.step.Reference;
import scull.verify.step.Report;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Product;

/** Checks a job on the tables runtime, across its roles and against its input. */
public final class TablesCheck {
  private final TablesJob job;
  private final TablesJob.Training training;
  private final Catalog catalog;
  private final Findings findings;
  private final Reference input;
  private final Comparison comparison;
  private final Deliveries deliveries;

  private TablesCheck(
      TablesJob job, TablesJob.Training training, Catalog catalog, Findings findings) {
    this.job = job;
    this.training = training;
    this.catalog = catalog;
    this.findings = findings;
    this.input =
        new Reference(
            training.input(),
            training.input().names(),
            training.promises(),
            catalog.remote(),
            training.roles().stream().map(role -> role.programs().main()).toList());
    this.comparison = new Comparison(input, findings);
    this.deliveries = new Deliveries(comparison);
  }

  public static Report check(TablesJob job) {
    Findings findings = new Findings();
    Catalog catalog = new Catalog(job, findings);
    job.trainings().forEach(training -> new TablesCheck(job, training, catalog, findings).run());
    return findings.finish(true);
  }

  private void run() {
    List<Trainer> trainers = new ArrayList<>();
    for (TablesJob.Role role : training.roles()) {
      Protocol.TABLES.check(role.programs().mainFile(), role.programs().main(), findings);
      Protocol.TABLES.check(role.programs().startupFile(), role.programs().startup(), findings);
      new LoopSettings(role, job.mode(), catalog, comparison).check();
      trainers.add(
          new Trainer(role, trainers.isEmpty(), job, program(), catalog, comparison, deliveries));
    }
    if (training.roles().get(0).stage().isPresent()) {
      if (!new Stages(trainers, comparison).run()) {
        return;
      }
    } else if (job.mode() == Mode.SYNC) {
      new SyncStep(trainers.get(0), comparison).run(training.input().main(), job.trainers());
    } else {
      trainers.get(0).machine.run(0);
    }
    List<Machine> machines = trainers.stream().map(trainer -> trainer.machine).toList();
    trainers.forEach(trainer -> trainer.stateful.finish());
    comparison.expectResults(machines);
    Set<String> done = new HashSet<>();
    catalog.sparse().forEach(table -> done.addAll(checkSparse(table)));
    catalog
        .dense()
        .forEach(
            table ->
                done.addAll(
                    new DenseUpdates(comparison, job.mode(), deliveries, machines).check(table)));
    comparison.expectState(machines, done::contains);
    trainers.forEach(trainer -> new CarriedState(trainer, comparison, deliveries).check());
    new Homes(job, training, catalog, comparison).check(trainers.get(0));
    comparison.expectEffects();
  }

  /** Returns the stored variables whose part the servers take over. */
  private Set<String> checkSparse(TablesJob.Sparse table) {
    String name = table.name();
    List<Reference.Update> updates = input.updates(name);
    if (!table.holding().trainersPullRows()) {
      return Set.of();
    }
    Optional<DescribedTable> described =
        catalog
            .described(table.id())
            .filter(
                found -> found.kind() == DescribedTable.Kind.SPARSE && found.name().equals(name));
    if (updates.size() > 1) {
      findings.unknown(
          updates.get(1).site().describe(),
          "several optimizer ops update the remote table \"" + name + "\"");
    }
    if (table.format().isPresent()) {
      return checkStateful(table, table.format().get(), described);
    }
    Optional<Product> factor =
        updates.isEmpty()
            ? Optional.empty()
            : described.flatMap(
                found -> new RowRuleCheck(comparison, found, updates.get(0)).factor(table.rule()));
    deliveries
        .pushes(name)
        .compare(
            (own, pushed) ->
                factor.ifPresent(wanted -> expectFactor(table, own.times(wanted), pushed)));
    return updates.stream()
        .flatMap(update -> update.site().op().outputNames().stream())
        .collect(toImmutableSet());
  }

  private int program() {
    return Iterables.indexOf(
        job.trainings(), each -> each.input().mainFile().equals(training.input().mainFile()));
  }

  /** Returns the stored variables that rows hold, or that follow from the step. */
  private Set<String> checkStateful(
      TablesJob.Sparse table, RowFormat format, Optional<DescribedTable> described) {
    described
        .filter(found -> !found.onlySubtracts())
        .ifPresent(
            found ->
                findings.different(
                    Catalog.place(table.id()),
                    "the servers must only subtract what is pushed to \""
                        + table.name()
                        + "\", from rows that start as zeros"));
    described.ifPresent(found -> checkCounting(found, format.counting()));
    Set<String> done = new HashSet<>();
    for (Reference.Update update : input.updates(table.name())) {
      RowOptimizerCheck optimizer =
          new RowOptimizerCheck(comparison, table.name(), format, program(), update);
      optimizer.checkFormat(job.mode());
      // Only sync trainers carry Adam's powers from step to step.
      update.site().op().outputNames().stream()
          .filter(name -> job.mode() != Mode.SYNC || optimizer.partOf(name).isPresent())
          .forEach(done::add);
    }
    deliveries
        .pushes(table.name())
        .compare(
            (own, pushed) -> {
              if (!own.matches(pushed.factor())) {
                findings.different(
                    pushed.site().describe(),
                    "the gradient of \""
                        + table.name()
                        + "\" has the factor "
                        + pushed.factor().describe()
                        + ", and the input's has "
                        + own.describe());
              }
            });
    return done;
  }

  private void checkCounting(DescribedTable table, Counting counting) {
    if (table.countsShows() != counting.travels()
        || table.embedxThreshold() != counting.leastShows()) {
      findings.table(
          Catalog.place(table.id()),
          "the accessor or the threshold of \"" + table.name() + "\" does not suit its rows");
    }
    if ((counting.admits() && !input.promises().allows(table.name(), Deviation.Kind.ADMISSION))
        || (counting.asColumns()
            && !input.promises().allows(table.name(), Deviation.Kind.COUNT_COLUMNS))) {
      findings.different(
          "job.json",
          "counts decide what \"" + table.name() + "\" reads as, and its verdict does not say so");
    }
  }

  private void expectFactor(
      TablesJob.Sparse table, Product whole, RowGradient.Contribution pushed) {
    // Sync trainers all hold the same merged gradient, and all push it.
    boolean isShared = job.mode() == Mode.SYNC && pushed.merged();
    // Geo trainers average their changes, and so those of the rows that the servers update too.
    boolean isAveraged =
        job.mode() == Mode.GEO
            && job.trainers() > 1
            && table.rule().equals(Optional.of(RuleKind.SGD));
    Product wanted =
        isShared || isAveraged
            ? whole.times(Product.of(Trainer.evenShare(comparison.terms())))
            : whole;
    if (!wanted.matches(pushed.factor())) {
      findings.different(
          pushed.site().describe()
              + "; "
              + Catalog.place(table.id())
              + "; and "
              + input.updates(table.name()).get(0).site().describe(),
          "the rate of \""
              + table.name()
              + "\" differs from the input's: its gradient is pushed with the factor "
              + pushed.factor().describe()
              + ", and the table's rate needs "
              + wanted.describe());
    }
  }
}
