package scull.verify.tables;

import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import scull.ir.analysis.Dataflow;
import scull.ir.op.RowStart;
import scull.plan.facts.Deviation;
import scull.verify.step.Comparison;
import scull.verify.step.Programs;
import scull.verify.step.Reference;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Term;

/**
 * Checks that every trained parameter has a table of its size, which starts as the input's does.
 */
record Homes(TablesJob job, TablesJob.Training training, Catalog catalog, Comparison comparison) {
  void check(Trainer first) {
    Programs whole = training.whole();
    Machine startup =
        first.startup.file().equals(whole.startupFile())
            ? first.startup
            : comparison.started(whole.startupFile(), whole.startup());
    Set<String> housed = new HashSet<>();
    for (TablesJob.Dense table : catalog.dense()) {
      housed.addAll(table.parameters());
      if (training.roles().stream().anyMatch(role -> role.receives().containsKey(table.id()))) {
        checkDense(table, startup);
      }
    }
    for (TablesJob.Sparse table : catalog.sparse()) {
      housed.add(table.name());
      if (givesRows(table)) {
        checkSeed(table);
      }
    }
    Reference input = comparison.input();
    input.trained().stream()
        .filter(name -> input.isStored(name) && !housed.contains(name) && elements(name) > 0)
        .forEach(
            name ->
                comparison
                    .findings()
                    .table(
                        "job.json",
                        "no table holds \"" + name + "\", so trainers would not share it"));
  }

  private void checkDense(TablesJob.Dense table, Machine startup) {
    table
        .parameters()
        .forEach(name -> comparison.expectInitial(name, startup.value(name), startup.file()));
    long size = table.parameters().stream().mapToLong(this::elements).sum();
    if (size != table.size()) {
      String problem =
          "table "
              + table.id()
              + " holds "
              + table.size()
              + " values, but its parameters have "
              + size;
      comparison.findings().table(Catalog.place(table.id()), problem);
    }
  }

  /** Of several programs, the first that has the table gives its rows. */
  private boolean givesRows(TablesJob.Sparse table) {
    return job.trainings().stream()
        .filter(each -> Dataflow.of(each.input().main()).var(table.name()).isPresent())
        .findFirst()
        .filter(found -> found.input().mainFile().equals(training.input().mainFile()))
        .isPresent();
  }

  private void checkSeed(TablesJob.Sparse table) {
    String name = table.name();
    if (table.seed().isPresent()) {
      String file = table.seed().get().getKey();
      comparison.expectInitial(
          name, comparison.started(file, table.seed().get().getValue()).value(name), file);
    } else if (table.format().isPresent()) {
      Term filled = comparison.input().startup().value(name);
      RowStart start = table.format().get().start();
      if (!(filled.kind() == Term.Kind.RESULT
              && RowStart.of(filled.op()).equals(Optional.of(start)))
          && !comparison.input().promises().allows(name, Deviation.Kind.UNSEEDED)
          && !(table.format().get().counting().admits() && RowStart.of(filled.op()).isEmpty())) {
        comparison
            .findings()
            .different(
                "job.json",
                "the rows of \""
                    + name
                    + "\" do not start from its initializer, and its verdict does not say so");
      }
    } else if (table.holding().trainersPullRows()
        && !comparison.input().promises().allows(name, Deviation.Kind.UNSEEDED)
        && !comparison.input().promises().allows(name, Deviation.Kind.ADMISSION)) {
      String problem =
          "\""
              + name
              + "\" has no seed, so its rows start as zeros, and its verdict does not say so";
      comparison.findings().different("job.json", problem);
    }
  }

  private long elements(String name) {
    return comparison.input().step().tensor(name).map(type -> type.elements().orElse(0)).orElse(0L);
  }
}
