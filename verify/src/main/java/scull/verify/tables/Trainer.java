package scull.verify.tables;

import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import scull.ir.Op;
import scull.ir.Var;
import scull.ir.op.HotRows;
import scull.ir.op.RemoteOps;
import scull.ir.op.RpcOps;
import scull.ir.op.Slots;
import scull.ir.op.WeightTrade;
import scull.plan.spec.Mode;
import scull.verify.step.Binding;
import scull.verify.step.Clock;
import scull.verify.step.Comparison;
import scull.verify.step.Programs;
import scull.verify.step.Reference;
import scull.verify.step.RoleRules;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/** A trainer or a stage, with the servers and the launcher around it. */
final class Trainer extends RoleRules {
  final TablesJob.Role role;
  final Machine startup;
  final Machine machine;

  /** The gradients that are weighted by the trainer's share of the combined batch. */
  final Set<String> weighted = new HashSet<>();

  /** By each variable that a dense table is pulled into, the parameter that it stands for. */
  final Map<String, String> receivers = new HashMap<>();

  /** The user's stored variables that it reads, and that no table holds. */
  final Set<String> ownState = new LinkedHashSet<>();

  final StatefulTraffic stateful;

  private final Comparison comparison;
  private final Terms terms;
  private final SparseTraffic rows;
  private final SendTraffic sends;
  private final FedOps fed;
  private final Set<String> onServers = new HashSet<>();
  private final Set<String> remote;
  private final boolean isFed;

  Trainer(
      TablesJob.Role role,
      boolean isFed,
      TablesJob job,
      int program,
      Catalog catalog,
      Comparison comparison,
      Deliveries deliveries) {
    super(comparison);
    this.role = role;
    this.isFed = isFed;

    this.comparison = comparison;

    this.terms = comparison.terms();
    this.rows = new SparseTraffic(this, job.mode(), catalog, comparison, deliveries);
    int pushers = job.mode() == Mode.SYNC ? Math.min(job.trainers(), 3) : 1;
    this.stateful =
        new StatefulTraffic(
            this,
            catalog,
            table ->
                new StatefulRows(
                    new RowStep(this, comparison, deliveries, table, program), pushers));
    this.sends = new SendTraffic(this, catalog, comparison, deliveries);
    this.fed = new FedOps(comparison, role.description().isPresent());
    this.remote = catalog.remote();
    Programs programs = role.programs();
    this.startup = comparison.started(programs.startupFile(), programs.startup());
    this.machine = new Machine(comparison.job(), programs.mainFile(), programs.main(), this);
    comparison.input().rules().ifPresent(machine::follow);
    catalog.dense().forEach(table -> onServers.addAll(table.parameters()));
    role.receives().forEach(sends::receive);
  }

  static Term evenShare(Terms terms) {
    return terms.symbol("one over the number of trainers");
  }

  private Term batchShare() {
    return terms.symbol("this trainer's share of the batch");
  }

  @Override
  public Term entry(String name) {
    Reference input = comparison.input();
    String parameter = receivers.get(name);
    if (remote.contains(name)) {
      return terms.hollow();
    }
    if (machine.var(name).filter(Var::persistable).isEmpty()) {
      return isFed && input.isFeed(name) ? input.entry(name) : terms.unset();
    }
    if (parameter != null) {
      return terms.stored(parameter);
    }
    if (onServers.contains(name)) {
      return terms.symbol("a copy that no pull refreshes, of", terms.stored(name));
    }
    if (input.isStored(name)) {
      ownState.add(name);
      return stored(name);
    }
    if (role.binds(Binding.STEPS, name)) {
      return new Clock(input).ownSteps();
    }
    if (role.binds(Binding.OTHER_STEPS, name)) {
      return new Clock(input).otherSteps();
    }
    if (role.binds(Binding.PUSHER, name)) {
      return RowSymbols.pusher(terms);
    }
    if (role.binds(Binding.PUSHERS, name)) {
      return RowSymbols.pushers(terms);
    }
    return role.binds(Binding.BATCH_SHARE, name)
        ? batchShare()
        : role.binds(Binding.EVEN_SHARE, name)
            ? evenShare(terms)
            : stateful.probe(name).orElseGet(() -> startup.value(name));
  }

  @Override
  public Term writes(Site site, String name, Term value) {
    stateful.trace(value);
    return super.writes(site, name, value);
  }

  @Override
  public boolean runs(Machine unused, Site site) {
    if (fed.runs(machine, site)) {
      return true;
    }
    switch (site.op().type()) {
      case HotRows.BORROW, HotRows.RETURN -> rows.keep(site);
      case RemoteOps.PULL -> rows.pull(site);
      case RemoteOps.PUSH -> rows.push(site);
      case RemoteOps.SEND -> sends.send(site);
      case WeightTrade.TYPE -> sends.trade(site);
      case RpcOps.SEND_BARRIER ->
          comparison
              .findings()
              .deadlock(site.describe(), "no table of this job answers a barrier op");
      default -> {
        return stateful.runs(site) || weighs(site);
      }
    }
    return true;
  }

  /** Weighted gradients add up to that of the combined batch, so the weight counts as 1. */
  private boolean weighs(Site site) {
    Op op = site.op();
    if (!op.type().equals("elementwise_mul")
        || op.input(Slots.X).size() != 1
        || op.input(Slots.Y).size() != 1
        || !op.input(Slots.X).equals(op.outputNames())) {
      return false;
    }
    String name = op.input(Slots.X).get(0);
    Term weight = machine.value(op.input(Slots.Y).get(0));
    Site writer = machine.writers().get(name);
    boolean isSeed =
        writer != null
            && writer.op().inputNames().stream()
                .noneMatch(read -> read.contains(Slots.gradientOf("")));
    return (weight.isUnary("cast") ? weight.x() : weight).equals(batchShare())
        && isSeed
        && weighted.add(name);
  }
}
