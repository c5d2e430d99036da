package scull.verify.tables;

import static scull.plan.facts.RowFormat.SKIPPED_KEY;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import scull.ir.Op;
import scull.ir.op.Optimizer;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;

/** Finds the ops of a role that work on tables whose rows hold their state, and hands them on. */
final class StatefulTraffic {
  private final Trainer trainer;
  private final Map<Long, StatefulRows> byId = new LinkedHashMap<>();
  private final Map<String, StatefulRows> byProbe = new HashMap<>();

  /** The table from whose stored rows, or whose probes, a value was computed. */
  private final Map<Term, StatefulRows> sources = new HashMap<>();

  private @Nullable Term lastCall;
  private Optional<StatefulRows> lastSource = Optional.empty();
  private int sourcesAtLastCall;

  StatefulTraffic(
      Trainer trainer, Catalog catalog, Function<TablesJob.Sparse, StatefulRows> follower) {
    this.trainer = trainer;
    for (TablesJob.Sparse table : catalog.sparse()) {
      table
          .format()
          .ifPresent(
              format -> {
                StatefulRows rows = follower.apply(table);
                byId.put(table.id(), rows);
                format.probes().forEach(name -> byProbe.put(name, rows));
              });
    }
  }

  Optional<StatefulRows> addressedBy(Op op) {
    return Optional.ofNullable(byId.get((long) RemoteOps.tableId(op)));
  }

  void pull(StatefulRows rows, Site site) {
    rows.pulled.pull(site).forEach(term -> sources.put(term, rows));
  }

  void borrow(StatefulRows rows, Site site) {
    rows.borrowed.borrow(site).forEach(term -> sources.put(term, rows));
  }

  /** The value of a probe when the step starts, if the variable is one. */
  Optional<Term> probe(String name) {
    return Optional.ofNullable(byProbe.get(name))
        .map(
            rows -> {
              sources.put(rows.step.probe(name), rows);
              return rows.step.probe(name);
            });
  }

  /** Sees each value that an op writes. */
  void trace(Term value) {
    if (!sources.isEmpty() && value.kind() == Term.Kind.RESULT) {
      // One call may have thousands of arguments, and as many results.
      if (!value.argument(0).equals(lastCall) || sources.size() != sourcesAtLastCall) {
        lastCall = value.argument(0);
        lastSource =
            lastCall.arguments().stream().map(sources::get).filter(Objects::nonNull).findFirst();
      }
      lastSource.ifPresent(rows -> sources.putIfAbsent(value, rows));
      sourcesAtLastCall = sources.size();
    }
  }

  /** Runs an op that has a meaning of its own here, and says whether it did. */
  boolean runs(Site site) {
    if (sources.isEmpty()) {
      return false;
    }
    Op op = site.op();
    if (op.type().equals("split")) {
      return spreads(site);
    }
    Optional<StatefulRows> rows =
        op.type().equals("while")
            ? op.subBlocks().stream()
                .flatMap(block -> trainer.machine.sites(block).stream())
                .filter(inner -> inner.op().type().equals(RemoteOps.PULL))
                .findFirst()
                .flatMap(pull -> addressedBy(pull.op()))
            : Optimizer.of(op).map(found -> sources.get(trainer.machine.value(found.parameter())));
    rows.ifPresent(
        op.type().equals("while")
            ? found -> found.pulled.await(site)
            : found -> found.step.optimize(site));
    return rows.isPresent();
  }

  /** The rows of the distinct values of some lists, cut up again by the sizes of those lists. */
  private boolean spreads(Site site) {
    Op op = site.op();
    Term all = trainer.machine.value(op.firstInput(Slots.X).orElse(""));
    if (!all.is("gather", List.of(Slots.X, "Index")) || !sources.containsKey(all.x())) {
      return false;
    }
    Term positions = all.inputs("Index").get(0);
    if (!positions.is("unique", "Index") || positions.inputs(Slots.X).size() != 1) {
      return false;
    }
    Term joined = positions.x().flat();
    List<Term> lists = joined.inputs(Slots.X);
    List<Term> measured =
        trainer.machine.read(site, op.input("SectionsTensorList")).stream()
            .map(size -> size.is("size", List.of("Input")) ? size.inputs("Input").get(0) : size)
            .toList();
    if (!joined.is("concat")
        || joined.op().integer("axis", 0) != 0
        || op.integer("axis", 0) != 0
        || !numbers(lists).equals(numbers(measured))
        || lists.size() != op.output(Slots.OUT).size()
        || lists.isEmpty()
        || !lists.get(0).isConstant((double) SKIPPED_KEY)) {
      return false;
    }
    Objects.requireNonNull(sources.get(all.x()))
        .spread(site, trainer.machine.lookups().distinctAt(positions), lists, all.x());
    return true;
  }

  /** The ids of each list, in whatever shape. The first list is one key, which is never sent. */
  private static List<Object> numbers(List<Term> lists) {
    return lists.stream()
        .<Object>map(
            list ->
                list.isConstant((double) SKIPPED_KEY)
                        && list.op().integers("shape").stream().allMatch(extent -> extent == 1)
                    ? SKIPPED_KEY
                    : list.flat())
        .toList();
  }

  void finish() {
    byId.values().forEach(StatefulRows::finish);
  }
}
