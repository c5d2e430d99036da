package scull.verify.tables;

import static com.google.common.collect.ImmutableSet.toImmutableSet;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.MultimapBuilder;
import com.google.common.collect.Sets;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.op.Lookup;
import scull.ir.op.OpTraits;
import scull.ir.op.RemoteOps;
import scull.ir.op.RpcOps;
import scull.ir.op.Slots;
import scull.verify.step.Findings;
import scull.verify.step.Programs;
import scull.verify.step.RoleRules;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Side;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Surroundings;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/** What can be told from a program by itself, without the servers that it would talk to. */
final class LoneRules implements Surroundings {
  /** By id, the table that the program's pulls name. */
  final Map<Long, String> tables = new LinkedHashMap<>();

  final List<Push> pushes = new ArrayList<>();
  final ListMultimap<Site, Deliveries.Sent> sends =
      MultimapBuilder.linkedHashKeys().arrayListValues().build();
  final Machine machine;

  private final Terms terms;
  private final Findings findings;
  private final Set<String> hollow = new HashSet<>();
  private final Set<String> feeds;
  private final Set<String> sparseGradients;
  private final boolean isTables;
  private final boolean marksFeeds;

  /**
   * @param feeds those of the input, which the program may no longer mark
   * @param isTables whether its communication ops are those of a trainer on the tables runtime
   */
  LoneRules(Programs program, Side side, Set<String> feeds, boolean isTables, Findings findings) {
    this.terms = side.terms();
    this.findings = findings;
    this.isTables = isTables;
    this.feeds = Sets.union(feeds, Machine.feeds(program.main()));
    this.sparseGradients = sparseGradients(program.main());
    this.marksFeeds = !this.feeds.isEmpty();
    this.machine = new Machine(side, program.mainFile(), program.main(), this);
    program
        .startup()
        .allOps()
        .filter(op -> op.type().equals(RemoteOps.FAKE_INIT))
        .forEach(op -> hollow.addAll(op.outputNames()));
    program
        .main()
        .allOps()
        .filter(op -> op.type().equals(RemoteOps.PULL))
        .forEach(
            op -> {
              hollow.add(RowOps.table(op));
              tables.putIfAbsent((long) RemoteOps.tableId(op), RowOps.table(op));
            });
  }

  /** A gradient that comes out of a branch is declared dense, whatever the branch makes. */
  private static Set<String> sparseGradients(Program program) {
    Set<String> sparse = new HashSet<>();
    Set<String> dense = new HashSet<>();
    program
        .allOps()
        .filter(op -> op.subBlocks().isEmpty() && OpTraits.forwardType(op).isPresent())
        .forEach(
            op ->
                Lookup.gradient(op)
                    .filter(Lookup::hasSparseGradient)
                    .ifPresentOrElse(
                        lookup -> sparse.add(lookup.table()), () -> dense.addAll(op.inputNames())));
    return Sets.difference(sparse, dense).stream().map(Slots::gradientOf).collect(toImmutableSet());
  }

  @Override
  public Term entry(String name) {
    if (hollow.contains(name)) {
      return terms.hollow();
    }
    if (machine.var(name).filter(Var::persistable).isPresent()) {
      return terms.stored(name);
    }
    return feeds.contains(name) ? terms.of(Term.Kind.FED, name) : terms.unset();
  }

  @Override
  public void reads(Site site, String name, Term value) {
    boolean mayBeFed = !isTables || (!marksFeeds && !name.contains(Slots.gradientOf("")));
    RoleRules.checkRead(site, name, value, mayBeFed, terms, findings);
  }

  @Override
  public Term writes(Site site, String name, Term value) {
    if (feeds.contains(name)
        && site.op().inputNames().isEmpty()
        && !machine.writers().containsKey(name)
        && isTables) {
      findings.value(site.describe(), site.op().type() + " overwrites the feed \"" + name + "\"");
    }
    return value;
  }

  @Override
  public boolean runs(Machine unused, Site site) {
    switch (isTables ? site.op().type() : "") {
      case RemoteOps.PULL -> pull(site);
      case RemoteOps.PUSH -> push(site);
      case RemoteOps.SEND -> send(site);
      case RpcOps.SEND_BARRIER, RpcOps.FETCH_BARRIER -> {}
      default -> {
        return false;
      }
    }
    return true;
  }

  private void pull(Site site) {
    String table = requireNonNull(tables.get((long) RemoteOps.tableId(site.op())));
    if (!table.equals(RowOps.table(site.op()))) {
      findings.table(
          site.describe(),
          "\"" + RowOps.table(site.op()) + "\" has the table_id of \"" + table + "\"");
    }
    new RowOps(terms, findings).pull(machine, site, table);
  }

  private void push(Site site) {
    Push push =
        new RowOps(terms, findings).push(machine, site, name -> false, terms.scaledByPush());
    String table = tables.get((long) RemoteOps.tableId(site.op()));
    if (table == null) {
      findings.table(
          site.describe(),
          "it pushes to table " + RemoteOps.tableId(site.op()) + ", which no op pulls from");
      return;
    }
    machine
        .tensor(table)
        .filter(type -> type.rank() == 2 && type.shape().get(1) != RowOps.width(site.op()))
        .ifPresent(
            type ->
                findings.table(
                    site.describe(),
                    "it pushes rows of "
                        + RowOps.width(site.op())
                        + " to \""
                        + table
                        + "\", which has the shape "
                        + type.shape()));
    pushes.add(push);
  }

  private void send(Site site) {
    Op op = site.op();
    if (op.flag("is_sparse") || op.texts("send_varnames").contains("@PS_STEP_COUNTER@")) {
      return;
    }
    for (String name : op.input(Slots.X)) {
      Term value = machine.read(site, name);
      if (sparseGradients.contains(name) || machine.var(name).filter(Var::isSparse).isPresent()) {
        findings.message(
            site.describe(), "a dense send gets \"" + name + "\", which holds selected rows");
      } else if (value.equals(terms.unset())) {
        findings.gradient(
            site.describe(), "the send reads \"" + name + "\" before anything writes it");
      }
      sends.put(site, new Deliveries.Sent(site, name, value));
    }
  }
}
