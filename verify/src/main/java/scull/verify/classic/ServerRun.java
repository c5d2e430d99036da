package scull.verify.classic;

import static java.util.stream.Collectors.joining;

import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Iterables;
import com.google.common.primitives.Ints;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.diagnostic.Wording;
import scull.ir.op.BasicOps;
import scull.ir.op.RpcOps;
import scull.plan.spec.Mode;
import scull.verify.step.Binding;
import scull.verify.step.Clock;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.step.Programs;
import scull.verify.step.RoleRules;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Rows;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;

/**
 * One step of a server. A block that works row by row on slices does what it would do on the whole,
 * so it runs on whole values, and its slices must all be of the same rows.
 */
final class ServerRun extends RoleRules {
  private static final ImmutableSet<String> ROW_BY_ROW =
      ImmutableSet.copyOf(
          Splitter.on(' ')
              .split(
                  "abs adadelta adagrad adam adamax assign cast clip decayed_adagrad elementwise_add elementwise_div"
                      + " elementwise_max elementwise_min elementwise_mul elementwise_sub fill_constant fill_zeros_like ftrl"
                      + " lookup_table_grad merge_selected_rows momentum proximal_adagrad proximal_gd rmsprop scale sgd sign"
                      + " split_selected_rows sqrt square sum"));

  final Machine machine;

  private final ClassicJob job;
  private final Holdings holdings;
  private final Comparison comparison;
  private final Findings findings;
  private final int server;
  private final Map<String, Message> arrived = new HashMap<>();
  private final Set<String> used = new HashSet<>();
  private final Set<Optional<Rows>> rowsSent = new LinkedHashSet<>();
  private final Set<Optional<Rows>> rowsHeld = new LinkedHashSet<>();

  ServerRun(ClassicJob job, Holdings holdings, Comparison comparison, int server) {
    super(comparison);
    this.job = job;
    this.holdings = holdings;
    this.comparison = comparison;
    this.findings = comparison.findings();
    this.server = server;
    Programs programs = job.servers().get(server);
    this.machine = new Machine(comparison.job(), programs.mainFile(), programs.main(), this);
  }

  /** Takes the messages of all trainers in sync mode, and otherwise those of one. */
  void run(List<Message> messages) {
    Site listener =
        machine.sites(0).stream()
            .filter(site -> site.op().type().equals(RpcOps.LISTEN))
            .findFirst()
            .orElse(null);
    if (listener == null) {
      findings.deadlock(machine.file(), "server " + server + " never listens");
      return;
    }
    Op op = listener.op();
    boolean sync = job.mode() == Mode.SYNC;
    int trainers = job.trainers().size();
    if (op.integer("Fanin", 1) != trainers
        || (op.integer("distributed_mode", -1) == 0) != sync
        || job.endpoints().indexOf(op.text("endpoint")) != server) {
      findings.deadlock(
          listener.describe(),
          "it must listen as server "
              + server
              + ", for "
              + Wording.count(trainers, "trainer")
              + " in "
              + job.mode().label()
              + " mode");
    }
    Map<String, Integer> routes = new HashMap<>();
    for (String route : op.texts("grad_to_block_id")) {
      int colon = route.lastIndexOf(':');
      Optional.ofNullable(Ints.tryParse(route.substring(colon + 1)))
          .filter(op.subBlocks()::contains)
          .ifPresent(block -> routes.put(route.substring(0, Math.max(0, colon)), block));
    }
    for (Message message : messages) {
      if (arrived.put(message.name(), message) != null) {
        findings.gradient(
            message.site().describe(),
            "\"" + message.name() + "\" reaches server " + server + " more than once in a step");
      }
      machine.receive(
          message.name(),
          sync && trainers > 1
              ? comparison.terms().of(Term.Kind.SHARE, message.rank(), message.value())
              : message.value());
      Integer block = routes.get(message.name());
      if (!sync && block == null) {
        findings.message(
            message.site().describe(),
            "grad_to_block_id of "
                + machine.file()
                + " has no block for \""
                + message.name()
                + "\"");
      } else if (!sync && block != null) {
        runBlock(block);
      }
    }
    if (sync) {
      op.subBlocks().forEach(this::runBlock);
    }
    messages.stream()
        .filter(
            message -> !used.contains(message.name()) && !job.binds(Binding.TICK, message.name()))
        .forEach(
            message ->
                findings.gradient(
                    message.site().describe(),
                    "no op of "
                        + machine.file()
                        + " reads \""
                        + message.name()
                        + "\" when it arrives"));
  }

  private void runBlock(int block) {
    rowsSent.clear();
    rowsHeld.clear();
    machine.run(block);
    boolean sliced = !rowsHeld.isEmpty();
    if (!rowsSent.isEmpty()
        && (rowsSent.size() > 1
            || !rowsSent.equals(sliced ? rowsHeld : Set.of(Optional.<Rows>empty())))) {
      findings.message(
          machine.file() + ", block " + block,
          "it is sent " + describe(rowsSent) + ", but holds " + describe(rowsHeld));
    }
    machine.sites(block).stream()
        .filter(site -> sliced && !ROW_BY_ROW.contains(site.op().type()))
        .forEach(
            site ->
                findings.unknown(
                    site.describe(),
                    site.op().type() + " works on a slice, and may need the whole"));
  }

  private static String describe(Set<Optional<Rows>> runs) {
    return runs.isEmpty()
        ? "all rows"
        : runs.stream()
            .map(rows -> rows.map(Rows::toString).orElse("all rows"))
            .collect(joining(" and "));
  }

  @Override
  public Term entry(String name) {
    String whole = holdings.of(server, name).map(Holdings.Held::whole).orElse(null);
    return whole != null
        ? stored(whole)
        : job.binds(Binding.STEPS, name)
            ? new Clock(comparison.input()).ownSteps()
            : comparison.terms().unset();
  }

  @Override
  public void reads(Site site, String name, Term value) {
    super.reads(site, name, value);
    Message message = arrived.get(name);
    if (message != null) {
      used.add(name);
      rowsSent.add(message.rows());
    }
    touch(name);
  }

  @Override
  public Term writes(Site site, String name, Term value) {
    touch(name);
    return super.writes(site, name, value);
  }

  private void touch(String name) {
    holdings
        .of(server, name)
        .map(Holdings.Held::rows)
        .filter(Optional::isPresent)
        .ifPresent(rowsHeld::add);
  }

  @Override
  public boolean runs(Machine unused, Site site) {
    return dropsSpareRow(site) || addsShares(site);
  }

  /** A split gives negative rows to its first part, and this one has no room for any others. */
  private boolean dropsSpareRow(Site site) {
    Op op = site.op();
    if (!op.type().equals(RpcOps.SPLIT_SPARSE)
        || op.inputNames().size() != 1
        || op.outputNames().size() != 2) {
      return false;
    }
    String source = op.inputNames().get(0);
    long rows = machine.tensor(source).map(type -> Iterables.getFirst(type.shape(), 0L)).orElse(0L);
    Term value = machine.read(site, source);
    boolean drops =
        op.integers("height_sections").equals(List.of(0L, rows))
            && value.kind() == Term.Kind.SUM
            && value.arguments().size() == 2
            && value.argument(1).equals(comparison.terms().spareRow());
    if (drops) {
      machine.write(site, op.outputNames().get(1), value.argument(0));
    }
    return drops;
  }

  /** The shares of all trainers, each once, add up to the value for the combined batch. */
  private boolean addsShares(Site site) {
    Op op = site.op();
    if (!BasicOps.isSum(op) || op.outputNames().size() != 1) {
      return false;
    }
    List<Term> terms = machine.read(site, op.inputNames());
    List<Term> shares = terms.stream().filter(term -> term.kind() == Term.Kind.SHARE).toList();
    if (shares.size() != job.trainers().size() || Set.copyOf(shares).size() != shares.size()) {
      return false;
    }
    Term whole = shares.get(0).argument(0);
    shares.forEach(
        share ->
            comparison.expect(
                "what trainer " + share.detail() + " sends",
                whole,
                share.argument(0),
                site.describe()));
    List<Term> rest =
        Stream.concat(
                Stream.of(whole), terms.stream().filter(term -> term.kind() != Term.Kind.SHARE))
            .toList();
    machine.write(site, op.outputNames().get(0), comparison.terms().sum(rest));
    return true;
  }
}
