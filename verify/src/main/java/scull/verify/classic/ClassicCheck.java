package scull.verify.classic;

import com.google.common.collect.Iterables;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.op.Slots;
import scull.plan.spec.Mode;
import scull.verify.step.Clock;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.step.Programs;
import scull.verify.step.Protocol;
import scull.verify.step.Reference;
import scull.verify.step.Report;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Product;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/** Checks a job on the classic runtime, across its roles and against its lowered input. */
public final class ClassicCheck {
  private final ClassicJob job;
  private final Findings findings = new Findings();
  private final Reference input;
  private final Comparison comparison;
  private final Terms terms;
  private final Holdings holdings;

  /** The stored variables whose next value some role has been seen to compute. */
  private final Set<String> covered = new HashSet<>();

  private ClassicCheck(ClassicJob job) {
    this.job = job;
    this.input = new Reference(job.lowered(), job.usersNames(), job.promises(), Set.of());
    this.comparison = new Comparison(input, findings);
    this.terms = comparison.terms();
    this.holdings = new Holdings(job, comparison);
  }

  public static Report check(ClassicJob job) {
    return new ClassicCheck(job).run();
  }

  private Report run() {
    List<List<Message>> sent =
        IntStream.range(0, job.trainers().size()).mapToObj(this::runTrainer).toList();
    boolean weighs = job.mode() == Mode.SYNC && sent.size() > 1 && !job.promises().lossSums();
    sent.stream()
        .flatMap(List::stream)
        .filter(message -> message.weighted() != weighs)
        .forEach(
            message ->
                findings.different(
                    message.site().describe(),
                    "\""
                        + message.name()
                        + "\" must "
                        + (weighs ? "" : "not ")
                        + "be weighted by the trainer's share of the batch"));
    if (job.mode() == Mode.SYNC) {
      runServers(sent.stream().flatMap(List::stream).toList());
    } else {
      Set<List<List<Object>>> seen = new HashSet<>();
      sent.stream()
          .filter(
              messages ->
                  seen.add(
                      messages.stream()
                          .map(
                              each ->
                                  List.of(each.server(), each.name(), each.value(), each.rows()))
                          .toList()))
          .forEach(this::runServers);
    }
    for (String name : input.step().writers().keySet()) {
      if (input.isStored(name) && !covered.contains(name)) {
        comparison.expectNext(name, input.entry(name), "job.json");
      }
    }
    IntStream.range(0, job.servers().size()).forEach(this::checkServerStartup);
    comparison.expectEffects();
    return findings.finish(true);
  }

  private TrainerRun start(int rank, String file, Program program, @Nullable Machine startup) {
    TrainerRun run = new TrainerRun(job, holdings, comparison, rank, file, program, startup);
    new Barriers(job, findings)
        .check(
            file,
            program,
            rank,
            startup == null ? Barriers.Phase.FETCHING : Barriers.Phase.SENDING);
    run.machine.run(0);
    return run;
  }

  private List<Message> runTrainer(int rank) {
    ClassicJob.TrainerFiles files = job.trainers().get(rank);
    Programs programs = files.programs();
    Machine startup = start(rank, programs.startupFile(), programs.startup(), null).machine;
    TrainerRun step = start(rank, programs.mainFile(), programs.main(), startup);
    Map<String, TrainerRun> others = new HashMap<>();
    files
        .others()
        .forEach(
            (name, program) ->
                others.put(name, start(rank, files.folder() + "/" + name, program, startup)));
    comparison.expectResults(List.of(step.machine));
    Optional.ofNullable(others.get("idle.pb")).ifPresent(idle -> requireIdle(idle, step));
    for (String name : step.machine.writers().keySet()) {
      Term next = step.machine.value(name);
      if (input.isStored(name) && !next.equals(TrainerRun.latest(terms, name))) {
        expectNext(name, next, step.machine.file());
      }
    }
    TrainerRun sender = others.getOrDefault("exchange.pb", step);
    Machine receiver = others.getOrDefault("communicator.pb", sender).machine;
    for (ClassicJob.Stored stored : job.stored()) {
      String name = stored.name();
      if (job.remote().contains(name) || step.machine.var(name).isEmpty()) {
        continue;
      }
      if (!stored.isParameter()) {
        comparison.expectInitial(name, startup.value(name), startup.file());
        continue;
      }
      requireLatest(startup, name);
      if (input.trained().contains(name)) {
        requireLatest(receiver, name);
      }
    }
    for (String name : sender.machine.writers().keySet()) {
      // A geo trainer measures its next change from the weights that it has just received.
      if (job.mode() == Mode.GEO
          && !input.isStored(name)
          && startup.value(name).kind() == Term.Kind.SYMBOL
          && sender.machine.var(name).filter(Var::persistable).isPresent()) {
        comparison.expect(
            "\"" + name + "\"",
            startup.value(name),
            sender.machine.value(name),
            sender.machine.file());
      }
    }
    if (job.mode() == Mode.GEO) {
      comparison.expectState(List.of(step.machine), step.machine.writers()::containsKey);
      requireRemembered(sender, startup);
    }
    return sender.sent;
  }

  /** A sync trainer without data must still send each dense gradient, as zeros. */
  private void requireIdle(TrainerRun idle, TrainerRun step) {
    Set<List<Object>> sent = new HashSet<>();
    for (Message message : idle.sent) {
      sent.add(List.of(message.server(), message.name()));
      if (!message.value().isConstant(0)) {
        findings.gradient(
            message.site().describe(),
            "a trainer without data must send zeros as \"" + message.name() + "\"");
      }
    }
    step.sent.stream()
        .filter(message -> !sent.contains(List.<Object>of(message.server(), message.name())))
        .filter(
            message ->
                step.machine
                    .var(message.name())
                    .filter(var -> var.type().kind() == VarType.Kind.LOD_TENSOR)
                    .isPresent())
        .forEach(
            message ->
                findings.gradient(
                    idle.machine.file(),
                    "a trainer without data must send zeros as \"" + message.name() + "\""));
  }

  private void requireRemembered(TrainerRun exchange, Machine startup) {
    startup.writers().keySet().stream()
        .filter(name -> !input.isStored(name) && !exchange.machine.writers().containsKey(name))
        .filter(name -> exchange.machine.var(name).filter(Var::persistable).isPresent())
        .forEach(
            name ->
                findings.value(
                    exchange.machine.file(),
                    "\"" + name + "\" is not renewed, so each change would be sent again"));
  }

  private void requireLatest(Machine machine, String name) {
    if (!machine.value(name).equals(TrainerRun.latest(terms, name))) {
      findings.message(
          Optional.ofNullable(machine.writers().get(name))
              .map(Site::describe)
              .orElse(machine.file()),
          "the trainer does not receive all of \"" + name + "\" from the servers, in order");
    }
  }

  private void runServers(List<Message> messages) {
    List<Machine> servers = new ArrayList<>();
    ListMultimap<Integer, Message> byServer = Multimaps.index(messages, Message::server);
    for (int server = 0; server < job.servers().size(); server++) {
      ServerRun run = new ServerRun(job, holdings, comparison, server);
      run.run(byServer.get(server));
      servers.add(run.machine);
      for (String name : run.machine.writers().keySet()) {
        if (input.isStored(name) && holdings.of(server, name).isEmpty()) {
          expectNext(name, run.machine.value(name), run.machine.file());
        }
      }
      String steps = job.bindings().get("steps");
      if (steps != null
          && job.mode() != Mode.GEO
          && !new Clock(input).advances(run.machine.value(steps), 1)) {
        findings.value(
            run.machine.file(),
            "\"" + steps + "\" must grow by 1 at each step, since the schedules go by it");
      }
    }
    for (ClassicJob.Stored stored : job.stored()) {
      List<ClassicJob.Piece> pieces =
          stored.pieces().stream().filter(piece -> piece.server() < servers.size()).toList();
      boolean trained = input.trained().contains(stored.name());
      if (trained
          || pieces.stream()
              .anyMatch(piece -> servers.get(piece.server()).writers().containsKey(piece.name()))) {
        for (ClassicJob.Piece piece : pieces) {
          Machine server = servers.get(piece.server());
          if (job.mode() == Mode.GEO) {
            expectGeoSum(stored.name(), server, piece.name());
          } else {
            expectNext(stored.name(), server.value(piece.name()), server.file());
          }
        }
      }
    }
  }

  /** A geo server adds an even share of what each trainer has changed since it last received. */
  private void expectGeoSum(String name, Machine server, String piece) {
    Term next = server.value(piece);
    Term before = terms.stored(name);
    List<Term> parts =
        next.isBinary("elementwise_add")
            ? List.of(next.x(), next.y())
            : List.copyOf(Terms.addends(next));
    Term share = parts.get(parts.get(0).equals(before) ? parts.size() - 1 : 0);
    boolean right =
        parts.size() == 2
            && parts.contains(before)
            && share.isUnary("scale")
            && share.op().number("bias", 0) == 0
            && Product.close(share.op().number("scale", 1), 1.0 / job.trainers().size())
            && share.x().isBinary("elementwise_sub")
            && share.x().x().equals(before)
            && share.x().y().equals(TrainerRun.latest(terms, name));
    findings.countComparison();
    if (!right) {
      findings.different(
          Optional.ofNullable(server.writers().get(piece))
              .map(Site::describe)
              .orElse(server.file()),
          "\""
              + piece
              + "\" does not grow by an even share of each trainer's change of \""
              + name
              + "\"");
    }
  }

  private void expectNext(String name, Term actual, String place) {
    covered.add(name);
    Term expected = input.step().value(name);
    comparison.expectNext(
        name,
        isPowerOfBeta(expected, actual, "1") || isPowerOfBeta(expected, actual, "2")
            ? expected
            : actual,
        place);
  }

  /** Adam multiplies its powers by beta, and a separate op may do that in its place. */
  private static boolean isPowerOfBeta(Term expected, Term actual, String which) {
    if (!expected.is("adam", "Beta" + which + "PowOut")) {
      return false;
    }
    List<Term> beta = expected.inputs("Beta" + which + "Tensor");
    return actual.inputs(Slots.X).equals(expected.inputs("Beta" + which + "Pow"))
        && (beta.isEmpty()
            ? actual.isUnary("scale")
                && actual.op().number("bias", 0) == 0
                && actual.op().number("scale", 1)
                    == expected.op().number("beta" + which, which.equals("1") ? 0.9 : 0.999)
            : actual.isBinary("elementwise_mul") && actual.inputs(Slots.Y).equals(beta));
  }

  /** A slice starts as its rows of the whole, or as the same constant. */
  private void checkServerStartup(int server) {
    Programs programs = job.servers().get(server);
    Protocol.CLASSIC.check(programs.mainFile(), programs.main(), findings);
    Machine startup = comparison.started(programs.startupFile(), programs.startup());
    for (ClassicJob.Stored stored : job.stored()) {
      Term wanted = input.startup().value(stored.name());
      for (ClassicJob.Piece piece :
          Iterables.filter(stored.pieces(), piece -> piece.server() == server)) {
        Term found = startup.value(piece.name());
        if (found.is("slice", List.of("Input"))
            && stored.isSliced()
            && found.op().integers("axes").equals(List.of(0L))
            && found.op().integers("starts").equals(List.of(piece.firstRow()))
            && found
                .op()
                .integers("ends")
                .equals(List.of(piece.firstRow() + piece.rows().count()))) {
          found = found.inputs("Input").get(0);
        } else if (found.constant().isPresent()
            && found.constant().equals(wanted.constant())
            && found.op().integers("shape").equals(piece.shape())) {
          found = wanted;
        }
        comparison.expectInitial(stored.name(), found, startup.file());
      }
    }
  }
}
