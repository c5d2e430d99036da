package scull.verify.tables;

import java.util.Objects;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.op.HotRows;
import scull.ir.op.RemoteOps;
import scull.plan.facts.Deviation;
import scull.plan.spec.Mode;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.symbolic.Product;
import scull.verify.symbolic.Site;

/** Checks that each pull and push reaches a sparse table of its width and layout. */
record SparseTraffic(
    Trainer trainer, Mode mode, Catalog catalog, Comparison comparison, Deliveries deliveries) {
  void pull(Site site) {
    String named = RowOps.table(site.op());
    Optional<TablesJob.Sparse> addressed =
        addressed(site, RowOps.width(trainer.machine, site.op()));
    String table = addressed.map(TablesJob.Sparse::name).orElse(named);
    Optional<StatefulRows> stateful = trainer.stateful.addressedBy(site.op());
    if (stateful.isPresent()) {
      trainer.stateful.pull(stateful.get(), site);
      return;
    }
    if (addressed.filter(TablesJob.Sparse::bounded).isPresent()) {
      comparison.expectGuards(trainer.machine, site, table);
    }
    if (!trainer.startup.writers().containsKey(named)) {
      findings()
          .value(
              site.describe(),
              "the pull takes its width from \""
                  + named
                  + "\", which "
                  + trainer.startup.file()
                  + " does not set");
    }
    if (new RowOps(comparison.terms(), findings()).pull(trainer.machine, site, table)
        && !comparison.input().promises().allows(table, Deviation.Kind.WEIGHT_DECAY)) {
      findings()
          .different(
              site.describe(),
              "weight decay reaches only the batch's rows of \""
                  + table
                  + "\", and its verdict does not say so");
    }
  }

  void push(Site site) {
    Op op = site.op();
    long id = RemoteOps.tableId(op);
    Push push =
        new RowOps(comparison.terms(), findings())
            .push(
                trainer.machine,
                site,
                trainer.role.markers()::containsKey,
                comparison.terms().scaledByPush());
    if (catalog
        .described(id)
        .filter(table -> table.countsShows() != op.flag("use_cvm_op"))
        .isPresent()) {
      findings()
          .table(
              site.describe(),
              "use_cvm_op disagrees with the accessor of table " + id + ", so columns would shift");
    }
    if (trainer.role.stage().filter(stage -> !stage.onCpu()).isPresent()) {
      findings()
          .gradient(
              site.describe(), "a push works only on a CPU, and this stage is on another device");
    }
    Optional<StatefulRows> stateful = trainer.stateful.addressedBy(op);
    if (mode == Mode.SYNC
        && stateful.filter(rows -> rows.pulled.makesRowsNext()).isEmpty()
        && RemoteOps.ids(op).stream()
            .noneMatch(name -> Objects.equals(trainer.role.markers().get(name), id))) {
      findings()
          .deadlock(
              site.describe(),
              "the push carries no marker for table " + id + ", and sync trainers wait for one");
    }
    stateful.ifPresent(rows -> rows.push(site, push));
    addressed(site, RowOps.width(op))
        .filter(table -> stateful.isEmpty())
        .ifPresent(
            table ->
                deliveries
                    .pushes(table.name())
                    .add(
                        trainer.machine,
                        push,
                        push.scalesByBatch()
                            ? Product.of(comparison.terms().batchSize())
                            : Product.ONE));
  }

  /** Runs an op that borrows or returns rows which the trainer keeps. */
  void keep(Site site) {
    Optional<StatefulRows> rows = trainer.stateful.addressedBy(site.op());
    if (rows.isEmpty() || mode != Mode.ASYNC) {
      findings()
          .table(site.describe(), "only an async trainer keeps rows, and only those with state");
    } else if (site.op().type().equals(HotRows.BORROW)) {
      trainer.stateful.borrow(rows.get(), site);
    } else {
      rows.get().takeBack(site);
    }
  }

  private Optional<TablesJob.Sparse> addressed(Site site, long width) {
    long id = RemoteOps.tableId(site.op());
    Optional<TablesJob.Sparse> table =
        catalog.sparse(id).filter(found -> found.holding().trainersPullRows());
    if (table.isEmpty()) {
      findings()
          .table(
              site.describe(), "table_id is " + id + ", and the servers have no such sparse table");
    } else if (table.get().storedWidth() != width) {
      findings()
          .table(
              site.describe(),
              "the op takes rows of "
                  + width
                  + ", but table "
                  + id
                  + " (\""
                  + table.get().name()
                  + "\") has rows of "
                  + table.get().storedWidth());
    }
    return table;
  }

  private Findings findings() {
    return comparison.findings();
  }
}
