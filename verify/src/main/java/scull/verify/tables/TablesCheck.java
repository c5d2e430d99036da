package scull.verify.tables;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.Wording;
import scull.ir.op.Slots;
import scull.plan.spec.Mode;
import scull.serialization.tables.DescribedTable;
import scull.serialization.trainer.DescribedTrainer;
import scull.verify.step.Allowance;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.step.Programs;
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
    Set<String> remote =
        catalog.sparse().stream()
            .filter(TablesJob.Sparse::isRemote)
            .map(TablesJob.Sparse::name)
            .collect(toImmutableSet());
    this.input =
        new Reference(training.input(), training.input().names(), training.promises(), remote);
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
      checkLoop(role);
      trainers.add(
          new Trainer(role, trainers.isEmpty(), job.mode(), catalog, comparison, deliveries));
    }
    if (training.roles().get(0).stage().isPresent()) {
      if (!new Stages(trainers, comparison).run()) {
        return;
      }
    } else if (job.mode() == Mode.SYNC) {
      new SyncStep(trainers.get(0), comparison).run(job.trainers());
    } else {
      trainers.get(0).machine.run(0);
    }
    List<Machine> machines = trainers.stream().map(trainer -> trainer.machine).toList();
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
    trainers.forEach(Trainer::checkState);
    checkHomes(trainers.get(0));
    comparison.expectEffects();
  }

  /** Returns the stored variables whose part the servers take over. */
  private Set<String> checkSparse(TablesJob.Sparse table) {
    String name = table.name();
    List<Reference.Update> updates = input.updates(name);
    if (!table.isRemote()) {
      if (!updates.isEmpty() && !deliveries.announced.contains(name)) {
        findings.different(
            training.roles().get(0).programs().mainFile(),
            "the changed rows of \"" + name + "\" are never sent to table " + table.id());
      }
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

  private void expectFactor(
      TablesJob.Sparse table, Product whole, RowGradient.Contribution pushed) {
    // Sync trainers all hold the same merged gradient, and all push it.
    Product wanted =
        job.mode() == Mode.SYNC && pushed.merged()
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

  /** Every trained parameter has a table of its size, which starts as the input's does. */
  private void checkHomes(Trainer first) {
    Programs whole = training.whole();
    Machine startup =
        first.startup.file().equals(whole.startupFile())
            ? first.startup
            : comparison.started(whole.startupFile(), whole.startup());
    Set<String> housed = new HashSet<>();
    for (TablesJob.Dense table : catalog.dense()) {
      housed.addAll(table.parameters());
      if (training.roles().stream().anyMatch(role -> role.receives().containsKey(table.id()))) {
        table
            .parameters()
            .forEach(name -> comparison.expectInitial(name, startup.value(name), startup.file()));
        long size = table.parameters().stream().mapToLong(this::elements).sum();
        if (size != table.size()) {
          findings.table(
              Catalog.place(table.id()),
              "table "
                  + table.id()
                  + " holds "
                  + table.size()
                  + " values, but its parameters have "
                  + size);
        }
      }
    }
    for (TablesJob.Sparse table : catalog.sparse()) {
      housed.add(table.name());
      // Of several programs, the first that has the table gives its rows.
      boolean seeds =
          job.trainings().stream()
              .filter(each -> Dataflow.of(each.input().main()).var(table.name()).isPresent())
              .findFirst()
              .filter(found -> found.input().mainFile().equals(training.input().mainFile()))
              .isPresent();
      if (seeds
          && table.isRemote()
          && table.seed().isEmpty()
          && !Allowance.UNSEEDED.covers(input, table.name())) {
        findings.different(
            "job.json",
            "\""
                + table.name()
                + "\" has no seed, so its rows start as zeros, and its verdict does not say so");
      }
      table
          .seed()
          .filter(unused -> seeds)
          .ifPresent(
              seed ->
                  comparison.expectInitial(
                      table.name(),
                      comparison.started(seed.getKey(), seed.getValue()).value(table.name()),
                      seed.getKey()));
    }
    input.trained().stream()
        .filter(name -> input.isStored(name) && !housed.contains(name) && elements(name) > 0)
        .forEach(
            name ->
                findings.table(
                    "job.json", "no table holds \"" + name + "\", so trainers would not share it"));
  }

  private long elements(String name) {
    return input.step().tensor(name).map(type -> type.elements().orElse(0)).orElse(0L);
  }

  /** What Paddle's own loop and its geo communicator are told must match the program. */
  private void checkLoop(TablesJob.Role role) {
    for (TablesJob.Dense table : catalog.dense()) {
      boolean trained = table.parameters().stream().anyMatch(input.trained()::contains);
      List<String> gradients = Lists.transform(table.parameters(), Slots::gradientOf);
      if (job.mode() == Mode.GEO && trained && !gradients.equals(role.contexts().get(table.id()))) {
        findings.message(
            "job.json",
            "the send context of table "
                + table.id()
                + " must list "
                + Wording.list(gradients)
                + ", in that order");
      }
      boolean pulls = job.mode() != Mode.GEO && trained && role.stage().isEmpty();
      role.description()
          .filter(found -> pulls || found.pulled().containsKey(table.id()))
          .filter(
              found ->
                  !Objects.equals(found.pulled().get(table.id()), role.receives().get(table.id())))
          .ifPresent(
              found ->
                  findings.table(
                      role.descriptionFile(),
                      "it does not pull table "
                          + table.id()
                          + " into the variables that job.json lists, in that order"));
    }
    for (String skipped :
        role.description().map(DescribedTrainer::skippedOps).orElse(ImmutableList.of())) {
      role.programs().main().root().ops().stream()
          .filter(op -> op.type().contains(skipped))
          .findFirst()
          .ifPresent(
              op ->
                  findings.unknown(
                      role.descriptionFile(), "the worker skips every " + op.type() + " op"));
    }
  }
}
