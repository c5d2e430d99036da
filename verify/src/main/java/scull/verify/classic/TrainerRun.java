package scull.verify.classic;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.op.Lookup;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.ir.op.RpcOps;
import scull.ir.op.Slots;
import scull.verify.step.Binding;
import scull.verify.step.Clock;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.step.Protocol;
import scull.verify.step.Reference;
import scull.verify.step.RoleRules;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Rows;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Slices;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/** One program of a trainer, run against servers that answer with their latest weights. */
final class TrainerRun extends RoleRules {
  final Machine machine;
  final List<Message> sent = new ArrayList<>();

  private final ClassicJob job;
  private final Holdings holdings;
  private final Comparison comparison;
  private final Findings findings;
  private final Terms terms;
  private final int rank;
  private final @Nullable Machine startup;

  /**
   * @param startup null if this is the startup program
   */
  TrainerRun(
      ClassicJob job,
      Holdings holdings,
      Comparison comparison,
      int rank,
      String file,
      Program program,
      @Nullable Machine startup) {
    super(comparison);
    this.job = job;
    this.holdings = holdings;
    this.comparison = comparison;
    this.findings = comparison.findings();
    this.terms = comparison.terms();
    this.rank = rank;
    this.startup = startup;
    this.machine =
        new Machine(
            startup == null ? comparison.job().opposite() : comparison.job(), file, program, this);
    Protocol.CLASSIC.check(file, program, findings);
  }

  static Term latest(Terms terms, String name) {
    return terms.symbol("the servers' latest value of", terms.stored(name));
  }

  private Term share() {
    return terms.symbol("this trainer's share of the batch");
  }

  @Override
  public Term entry(String name) {
    Reference input = comparison.input();
    if (startup == null) {
      return terms.unset();
    }
    if (job.remote().contains(name)) {
      return terms.hollow();
    }
    if (input.isStored(name) || input.isFeed(name)) {
      return input.isStored(name) ? stored(name) : input.entry(name);
    }
    return job.binds(Binding.BATCH_SHARE, name)
        ? share()
        : job.binds(Binding.STEPS, name) ? new Clock(input).ownSteps() : startup.value(name);
  }

  @Override
  public Term writes(Site site, String name, Term value) {
    return startup == null ? value : super.writes(site, name, value);
  }

  @Override
  public boolean runs(Machine unused, Site site) {
    switch (site.op().type()) {
      case RemoteOps.PULL -> pull(site);
      case RemoteOps.SEND -> send(site);
      case RpcOps.RECV -> receive(site);
      case RpcOps.SPLIT_DENSE -> split(site, "sections");
      case RpcOps.SPLIT_SPARSE -> split(site, "height_sections");
      case RpcOps.SEND_BARRIER, RpcOps.FETCH_BARRIER -> {}
      default -> {
        return new Slices(terms, machine).joins(site);
      }
    }
    return true;
  }

  /** The server of each name; empty if one has none. */
  private List<Integer> servers(Site site, String attribute, List<String> names) {
    List<Integer> servers =
        site.op().texts(attribute).stream().map(job.endpoints()::indexOf).toList();
    if (servers.size() != names.size() || servers.contains(-1)) {
      findings.message(
          site.describe(), attribute + " must name one of the job's servers for each variable");
      return List.of();
    }
    return servers;
  }

  private void pull(Site site) {
    Op op = site.op();
    String table = new Pull(op).table();
    comparison.expectGuards(machine, site, table);
    List<String> slices = op.texts("table_names");
    List<Integer> servers = servers(site, "endpoints", slices);
    List<Rows> runs = Rows.ofSections(op.integers("height_sections"));
    List<Long> shape =
        machine
            .tensor(table)
            .filter(type -> type.rank() == 2)
            .map(TensorType::shape)
            .orElse(ImmutableList.of(0L, 0L));
    boolean sound =
        runs.size() == servers.size() && runs.stream().mapToLong(Rows::count).sum() == shape.get(0);
    for (int index = 0; sound && index < servers.size(); index++) {
      Holdings.Held wanted =
          new Holdings.Held(table, Optional.of(runs.get(index)).filter(unused -> runs.size() > 1));
      sound = holdings.of(servers.get(index), slices.get(index)).equals(Optional.of(wanted));
    }
    List<String> outputs = new Pull(op).outputs();
    if (!sound || outputs.size() != RemoteOps.ids(op).size()) {
      findings.table(
          site.describe(),
          "its ids, table_names, endpoints and height_sections do not lead to the servers' slices of \""
              + table
              + "\"");
    }
    for (int slot = 0; slot < Math.min(outputs.size(), RemoteOps.ids(op).size()); slot++) {
      String ids = RemoteOps.ids(op).get(slot);
      TensorType type = machine.tensor(ids).orElse(TensorType.of(DataType.INT64));
      machine.write(
          site,
          outputs.get(slot),
          machine
              .lookups()
              .rows(
                  terms.stored(table),
                  shape.get(1),
                  machine.read(site, ids),
                  type,
                  new Lookup(op).padding(),
                  true));
    }
  }

  private void split(Site site, String attribute) {
    if (!new Slices(terms, machine).splits(site, attribute)) {
      findings.message(site.describe(), attribute + " must give the rows of each part");
    }
  }

  private void send(Site site) {
    Op op = site.op();
    // With send_varnames, the communicator takes one variable, and splits it itself.
    boolean queued = !op.texts("send_varnames").isEmpty();
    List<String> names = queued ? op.texts("send_varnames") : op.input(Slots.X);
    List<Integer> servers = servers(site, RpcOps.ENDPOINT_MAP, names);
    List<Rows> runs = Rows.ofSections(op.integers("sections"));
    if (queued && (op.input(Slots.X).size() != 1 || runs.size() != names.size())) {
      findings.message(
          site.describe(), "a queued send takes one variable, and a section for each name");
      return;
    }
    for (int index = 0; index < servers.size(); index++) {
      String source = op.input(Slots.X).get(queued ? 0 : index);
      Term value = machine.read(site, source);
      Optional<Rows> rows =
          queued && runs.size() > 1 ? Optional.of(runs.get(index)) : Optional.empty();
      boolean hasSpareRow =
          value.kind() == Term.Kind.SUM
              && value.arguments().size() == 2
              && value.argument(1).equals(terms.spareRow());
      value = hasSpareRow ? value.argument(0) : value;
      if (value.detail() instanceof Rows part) {
        rows = Optional.of(part);
        value = value.argument(0);
      }
      boolean weighted =
          value.isBinary("elementwise_mul")
              && (value.y().isUnary("cast") ? value.y().x() : value.y()).equals(share());
      if (value.equals(terms.unset()) && !onlyRoutes()) {
        findings.gradient(site.describe(), "\"" + source + "\" is sent before anything writes it");
      }
      requirePeer(site, servers.get(index), names.get(index), !queued);
      Term whole = weighted ? value.x() : value;
      sent.add(
          new Message(
              site,
              rank,
              servers.get(index),
              names.get(index),
              hasSpareRow ? terms.sum(List.of(whole, terms.spareRow())) : whole,
              rows,
              weighted));
    }
  }

  /** The communicator's program is never run. It only says where each variable goes. */
  private boolean onlyRoutes() {
    return machine.file().endsWith("/communicator.pb");
  }

  private void receive(Site site) {
    Op op = site.op();
    if (op.integer("do_not_run", 0) != 0 && !onlyRoutes()) {
      findings.message(site.describe(), "do_not_run is set, so nothing is received");
      return;
    }
    boolean queued = !op.texts("recv_varnames").isEmpty();
    List<String> names = queued ? op.texts("recv_varnames") : op.output(Slots.OUT);
    List<Integer> servers = servers(site, RpcOps.ENDPOINT_MAP, names);
    List<Holdings.Held> parts = new ArrayList<>();
    for (int index = 0; index < servers.size(); index++) {
      String name = names.get(index);
      requirePeer(site, servers.get(index), name, !queued);
      holdings
          .of(servers.get(index), name)
          .ifPresent(
              held -> {
                parts.add(held);
                Term latest = latest(terms, held.whole());
                machine.write(
                    site,
                    name,
                    held.rows().map(rows -> terms.of(Term.Kind.PART, rows, latest)).orElse(latest));
              });
    }
    List<Rows> runs = parts.stream().flatMap(held -> held.rows().stream()).toList();
    if (queued
        && parts.size() == names.size()
        && runs.equals(Rows.ofSections(Lists.transform(runs, Rows::count)))) {
      op.outputNames()
          .forEach(name -> machine.write(site, name, latest(terms, parts.get(0).whole())));
    }
  }

  private void requirePeer(Site site, int server, String name, boolean sameType) {
    Optional<VarType> there = holdings.var(server, name).map(Var::type);
    Function<VarType, List<Object>> form =
        type ->
            List.of(
                type.kind(),
                type.tensor().map(TensorType::dataType),
                type.tensor().map(TensorType::shape));
    if (there.isEmpty()) {
      findings.message(site.describe(), "server " + server + " has no variable \"" + name + "\"");
    } else if (sameType && !there.map(form).equals(machine.var(name).map(Var::type).map(form))) {
      findings.message(
          site.describe(), "\"" + name + "\" has another type or shape on server " + server);
    }
  }
}
