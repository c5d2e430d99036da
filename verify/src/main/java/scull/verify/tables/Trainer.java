package scull.verify.tables;

import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.diagnostic.Wording;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.plan.spec.Mode;
import scull.verify.step.Allowance;
import scull.verify.step.Clock;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.step.Programs;
import scull.verify.step.Reference;
import scull.verify.step.RoleRules;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Product;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/** A trainer or a stage, with the servers and the launcher around it. */
final class Trainer extends RoleRules {
  final TablesJob.Role role;
  final Machine machine;

  /** The gradients that are weighted by the trainer's share of the combined batch. */
  final Set<String> weighted = new HashSet<>();

  private final Mode mode;
  private final Catalog catalog;
  private final Comparison comparison;
  private final Findings findings;
  private final Terms terms;
  private final Deliveries deliveries;
  final Machine startup;
  private final Set<String> onServers = new HashSet<>();
  private final Set<String> remote = new HashSet<>();
  private final Map<String, String> receivers = new HashMap<>();
  private final Set<String> ownState = new LinkedHashSet<>();
  private final boolean isFed;

  Trainer(
      TablesJob.Role role,
      boolean isFed,
      Mode mode,
      Catalog catalog,
      Comparison comparison,
      Deliveries deliveries) {
    super(comparison);
    this.role = role;
    this.isFed = isFed;
    this.mode = mode;
    this.catalog = catalog;
    this.comparison = comparison;
    this.findings = comparison.findings();
    this.terms = comparison.terms();
    this.deliveries = deliveries;
    Programs programs = role.programs();
    this.startup = comparison.started(programs.startupFile(), programs.startup());
    this.machine = new Machine(comparison.job(), programs.mainFile(), programs.main(), this);
    catalog.dense().forEach(table -> onServers.addAll(table.parameters()));
    catalog.sparse().stream()
        .filter(TablesJob.Sparse::isRemote)
        .forEach(table -> remote.add(table.name()));
    role.receives().forEach(this::receive);
  }

  static Term evenShare(Terms terms) {
    return terms.symbol("one over the number of trainers");
  }

  private Term batchShare() {
    return terms.symbol("this trainer's share of the batch");
  }

  /** No names travel: a table is cut up by the sizes of the variables that it is pulled into. */
  private void receive(long id, List<String> into) {
    List<String> parameters = catalog.dense(id).map(TablesJob.Dense::parameters).orElse(List.of());
    if (parameters.size() != into.size()) {
      findings.table(
          "job.json",
          role.folder()
              + " pulls "
              + Wording.count(into.size(), "variable")
              + " from table "
              + id
              + ", which holds "
              + parameters.size());
      return;
    }
    for (int index = 0; index < into.size(); index++) {
      receivers.put(into.get(index), parameters.get(index));
      requireShape(machine.file(), into.get(index), parameters.get(index));
    }
  }

  private void requireShape(String place, String name, String parameter) {
    Optional<TensorType> wanted = comparison.input().step().tensor(parameter);
    Optional<TensorType> found =
        machine
            .var(name)
            .filter(var -> var.type().kind() == VarType.Kind.LOD_TENSOR)
            .flatMap(Var::tensor);
    if (wanted.isPresent()
        && found
            .filter(
                type ->
                    type.dataType() == DataType.FLOAT32
                        && type.elements().equals(wanted.get().elements()))
            .isEmpty()) {
      findings.table(
          place,
          "\""
              + name
              + "\" travels in the place of \""
              + parameter
              + "\", so it must be a dense float32"
              + wanted.get().shape());
    }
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
    if (role.binds("steps", name) || role.binds("other_steps", name)) {
      return role.binds("steps", name)
          ? new Clock(input).ownSteps()
          : new Clock(input).otherSteps();
    }
    return role.binds("batch_share", name)
        ? batchShare()
        : role.binds("even_share", name) ? evenShare(terms) : startup.value(name);
  }

  @Override
  public boolean runs(Machine unused, Site site) {
    switch (site.op().type()) {
      case RemoteOps.PULL -> pull(site);
      case RemoteOps.PUSH -> push(site);
      case RemoteOps.SEND -> send(site);
      case "send_barrier" ->
          findings.deadlock(site.describe(), "no table of this job answers a barrier op");
      default -> {
        return weighs(site);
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

  private Optional<TablesJob.Sparse> addressed(Site site, long width) {
    long id = RemoteOps.tableId(site.op());
    Optional<TablesJob.Sparse> table = catalog.sparse(id).filter(TablesJob.Sparse::isRemote);
    if (table.isEmpty()) {
      findings.table(
          site.describe(), "table_id is " + id + ", and the servers have no such sparse table");
    } else if (table.get().width() != width) {
      findings.table(
          site.describe(),
          "the op takes rows of "
              + width
              + ", but table "
              + id
              + " (\""
              + table.get().name()
              + "\") has rows of "
              + table.get().width());
    }
    return table;
  }

  private void pull(Site site) {
    String named = RowOps.table(site.op());
    String table =
        addressed(site, RowOps.width(machine, site.op())).map(TablesJob.Sparse::name).orElse(named);
    if (!startup.writers().containsKey(named)) {
      findings.value(
          site.describe(),
          "the pull takes its width from \""
              + named
              + "\", which "
              + startup.file()
              + " does not set");
    }
    if (new RowOps(terms, findings).pull(machine, site, table)
        && !Allowance.WEIGHT_DECAY.covers(comparison.input(), table)) {
      findings.different(
          site.describe(),
          "weight decay reaches only the batch's rows of \""
              + table
              + "\", and its verdict does not say so");
    }
  }

  private void push(Site site) {
    Op op = site.op();
    long id = RemoteOps.tableId(op);
    Push push =
        new RowOps(terms, findings)
            .push(machine, site, role.markers()::containsKey, terms.scaledByPush());
    if (catalog
        .described(id)
        .filter(table -> table.countsShows() != op.flag("use_cvm_op"))
        .isPresent()) {
      findings.table(
          site.describe(),
          "use_cvm_op disagrees with the accessor of table " + id + ", so columns would shift");
    }
    if (role.stage().filter(stage -> !stage.onCpu()).isPresent()) {
      findings.gradient(
          site.describe(), "a push works only on a CPU, and this stage is on another device");
    }
    if (mode == Mode.SYNC
        && RemoteOps.ids(op).stream()
            .noneMatch(name -> Objects.equals(role.markers().get(name), id))) {
      findings.deadlock(
          site.describe(),
          "the push carries no marker for table " + id + ", and sync trainers wait for one");
    }
    addressed(site, RowOps.width(op))
        .ifPresent(
            table ->
                deliveries
                    .pushes(table.name())
                    .add(
                        machine,
                        push,
                        push.scalesByBatch() ? Product.of(terms.batchSize()) : Product.ONE));
  }

  private void send(Site site) {
    Op op = site.op();
    long id = RemoteOps.tableId(op);
    List<String> tensors = op.input(Slots.X);
    if (op.texts("send_varnames").size() != 1) {
      findings.message(site.describe(), "a send needs exactly one name in send_varnames");
    } else if (op.flag("is_sparse")) {
      announce(site, id);
    } else if (catalog.dense(id).isEmpty()) {
      findings.table(
          site.describe(), "table_id is " + id + ", and the servers have no such dense table");
    } else if (catalog.dense(id).orElseThrow().parameters().size() != tensors.size()) {
      findings.table(
          site.describe(),
          "the send has "
              + Wording.count(tensors.size(), "tensor")
              + ", but table "
              + id
              + " holds "
              + Wording.list(catalog.dense(id).orElseThrow().parameters()));
    } else {
      List<String> parameters = catalog.dense(id).orElseThrow().parameters();
      for (int index = 0; index < tensors.size(); index++) {
        requireShape(site.describe(), tensors.get(index), parameters.get(index));
        deliveries.dense.put(
            parameters.get(index),
            new Deliveries.Sent(site, tensors.get(index), machine.read(site, tensors.get(index))));
      }
    }
  }

  /** The geo communicator goes by the gradient's name, and learns the rows from its value. */
  private void announce(Site site, long id) {
    String table =
        catalog
            .sparse(id)
            .filter(found -> !found.isRemote())
            .map(TablesJob.Sparse::name)
            .orElse(null);
    if (table == null) {
      findings.table(
          site.describe(), "table_id is " + id + ", and the servers have no such geo table");
      return;
    }
    List<String> gradient = List.of(Slots.gradientOf(table));
    if (!site.op().input(Slots.X).equals(gradient)
        || !site.op().texts("send_varnames").equals(gradient)
        || !gradient.equals(role.contexts().get(id))) {
      findings.message(
          site.describe(),
          "the send, its send_varnames and its context in job.json must all name "
              + gradient.get(0));
    } else if (machine.value(gradient.get(0)).equals(terms.unset())) {
      findings.gradient(
          site.describe(), "the send reads \"" + gradient.get(0) + "\" before anything writes it");
    }
    deliveries.announced.add(table);
  }

  /** The launcher reports the loss from a running total. */
  private void checkLossTotal() {
    String total = role.bindings().getOrDefault("loss_total", "");
    Optional<String> loss = comparison.input().promises().loss();
    if (loss.isEmpty() || (role.stage().isPresent() && !machine.writers().containsKey(total))) {
      return;
    }
    Term next = machine.value(total);
    boolean adds =
        next.isBinary("elementwise_add")
            && next.x().equals(entry(total))
            && next.y().isUnary("reduce_mean");
    Term measured = adds ? next.y().x().flat() : next;
    Term wanted = machine.value(loss.get());
    if (!adds
        || !(measured.equals(wanted.flat())
            || (measured.isUnary("cast") && measured.x().equals(wanted)))) {
      findings.value(machine.file(), "\"" + total + "\" must grow by the loss at each step");
    }
  }

  /** Checks what the role keeps for its next step, and what it starts its first with. */
  void checkState() {
    for (String name : List.copyOf(ownState)) {
      comparison.expectInitial(name, startup.value(name), startup.file());
    }
    String steps = role.bindings().getOrDefault("steps", "");
    if (!new Clock(comparison.input()).advances(machine.value(steps), 1)) {
      findings.value(
          machine.file(),
          "\""
              + steps
              + "\" must grow by 1 at each step, since the launcher and the schedules go by it");
    }
    checkLossTotal();
    receivers.forEach(
        (buffer, parameter) -> {
          List<Deliveries.Sent> sent = deliveries.dense.get(parameter);
          Term kept = machine.value(buffer);
          boolean adds =
              kept.isBinary("elementwise_add") && kept.x().equals(terms.stored(parameter));
          if (!buffer.equals(parameter)
              && sent.size() == 1
              && !(adds && kept.y().equals(sent.get(0).value()))) {
            findings.value(
                machine.file(),
                "\""
                    + buffer
                    + "\" does not take the change that is sent for \""
                    + parameter
                    + "\"");
          }
        });
  }
}
