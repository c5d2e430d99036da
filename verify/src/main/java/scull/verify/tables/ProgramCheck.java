package scull.verify.tables;

import static com.google.common.collect.ImmutableSet.toImmutableSet;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableSet;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.op.OpTraits;
import scull.ir.op.Optimizer;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.step.Programs;
import scull.verify.step.Promises;
import scull.verify.step.Protocol;
import scull.verify.step.Reference;
import scull.verify.step.Report;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Product;
import scull.verify.symbolic.Side;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/**
 * Checks a lone program, such as a trainer from Paddle's own rewriter. Its servers are taken to
 * apply one optimizer, at one constant rate, to all that each table gets.
 */
public final class ProgramCheck {
  static final DiagnosticType NO_SERVERS =
      DiagnosticType.notice(
          "check-lone-program",
          "a lone program does not say which rule and rate its servers apply, or in which order their tables hold the weights, so those are not compared",
          "");
  static final DiagnosticType SCALED =
      DiagnosticType.warning(
          "check-batch-factor",
          "Paddle multiplies these gradients by the batch size, and the servers' SGD and Adam do not undo that",
          "allow for it in the table's rate, or transpile the input with Scull");

  private static final ImmutableSet<String> OTHER_RUNTIMES =
      ImmutableSet.of(
          "recv",
          "listen_and_serv",
          "pull_sparse",
          "pull_sparse_v2",
          "pull_box_sparse",
          "pull_gpups_sparse",
          "prefetch",
          Stages.SEND,
          Stages.LISTEN);

  private final Findings findings = new Findings();
  private final Programs program;
  private final boolean isTables;

  private ProgramCheck(Programs program) {
    this.program = program;
    boolean isClassic =
        program
            .main()
            .allOps()
            .anyMatch(
                op ->
                    !op.texts("epmap").isEmpty()
                        || !op.texts("table_names").isEmpty()
                        || op.type().equals("listen_and_serv"));
    this.isTables =
        !isClassic && program.main().allOps().noneMatch(op -> OTHER_RUNTIMES.contains(op.type()));
    // Each release of the older runtime had attributes of its own, so its programs are let be.
    if (!isClassic) {
      Protocol.TABLES.check(program.mainFile(), program.main(), findings);
    }
  }

  public static Report check(Programs program) {
    ProgramCheck check = new ProgramCheck(program);
    check.run(new Side(new Terms(), name -> true), Set.of());
    return check.findings.finish(false);
  }

  public static Report check(Programs program, Programs input) {
    ProgramCheck check = new ProgramCheck(program);
    check.compare(input);
    return check.findings.finish(true);
  }

  @CanIgnoreReturnValue
  private LoneRules run(Side side, Set<String> feeds) {
    LoneRules rules = new LoneRules(program, side, feeds, isTables, findings);
    rules.machine.run(0);
    rules.pushes.stream()
        .filter(Push::scalesByBatch)
        .limit(1)
        .forEach(push -> findings.report(SCALED.with().at(push.site().describe())));
    return rules;
  }

  private void compare(Programs source) {
    Optional<String> loss =
        source.main().root().ops().stream()
            .filter(op -> op.role() == OpRole.LOSS)
            .flatMap(op -> op.outputNames().stream().limit(1))
            .findFirst();
    Set<String> names = source.names();
    Set<String> pulled =
        program
            .main()
            .allOps()
            .filter(op -> op.type().equals(RemoteOps.PULL))
            .map(RowOps::table)
            .collect(toImmutableSet());
    Reference input = new Reference(source, names, Promises.none(loss), pulled);
    Comparison comparison = new Comparison(input, findings);
    LoneRules rules = run(comparison.job(), Machine.feeds(source.main()));
    Optional<String> foreign =
        rules.sends.values().stream()
            .filter(
                sent -> !names.contains(sent.name()) && sent.value().isBinary("elementwise_sub"))
            .map(Deliveries.Sent::name)
            .findFirst();
    if (!isTables
        || foreign.isPresent()
        || program.main().allOps().anyMatch(op -> op.attribute(SyncStep.SEGMENT).isPresent())) {
      findings.unknown(
          program.mainFile(),
          "it is one role of a job, and makes sense only with the others; check the job's folder");
      return;
    }
    comparison.expectResults(List.of(rules.machine));
    Set<String> handedOver = new HashSet<>(pulled);
    Deliveries deliveries = new Deliveries(comparison);
    rules.pushes.forEach(
        push ->
            deliveries
                .pushes(
                    requireNonNull(rules.tables.get((long) RemoteOps.tableId(push.site().op()))))
                .add(rules.machine, push, Product.ONE));
    // A test program is held only to the forward pass.
    boolean trains =
        program
            .main()
            .allOps()
            .anyMatch(
                op ->
                    op.role().isBackward()
                        || OpTraits.forwardType(op).isPresent()
                        || Optimizer.of(op).isPresent());
    if (!trains) {
      return;
    }
    for (String table : pulled) {
      deliveries.pushes(table).compare((own, pushed) -> expectFactor(table, own, pushed));
      input.updates(table).forEach(update -> requireServerRule(input, update));
    }
    Map<String, String> owners = new HashMap<>();
    input.trained().forEach(name -> owners.put(Slots.gradientOf(name), name));
    input
        .trained()
        .forEach(
            name ->
                input
                    .updates(name)
                    .forEach(
                        update -> owners.put(new Optimizer(update.site().op()).gradient(), name)));
    rules.sends.asMap().values().forEach(sent -> compareSend(comparison, sent, owners, handedOver));
    for (String name : handedOver) {
      Optional.ofNullable(rules.machine.writers().get(name))
          .filter(site -> Optimizer.isUpdate(site.op()))
          .ifPresent(
              site ->
                  findings.gradient(
                      site.describe(), "\"" + name + "\" is updated both here and on the servers"));
    }
    // Whatever only updates write, such as moments and rates, is the servers' business.
    comparison.expectState(
        List.of(rules.machine),
        name ->
            handedOver.contains(name)
                || (!handedOver.isEmpty()
                    && !input.trained().contains(name)
                    && input.beforeUpdates(name).equals(input.entry(name))));
    if (!handedOver.isEmpty()) {
      findings.report(NO_SERVERS.with());
    } else {
      comparison.expectEffects();
    }
  }

  private void expectFactor(String table, Product wanted, RowGradient.Contribution pushed) {
    if (!wanted.matches(pushed.factor())) {
      findings.different(
          pushed.site().describe(),
          "the gradient of \""
              + table
              + "\" differs from the input's: it is pushed with the factor "
              + pushed.factor().describe()
              + ", where the input clips or scales it by "
              + wanted.describe());
    }
  }

  private void compareSend(
      Comparison comparison,
      Collection<Deliveries.Sent> send,
      Map<String, String> owners,
      Set<String> handedOver) {
    Reference input = comparison.input();
    Reference.Update first = null;
    for (Deliveries.Sent sent : send) {
      String place = sent.site().describe();
      String name = owners.get(sent.name());
      if (name == null || input.updates(name).isEmpty()) {
        findings.unknown(place, "no optimizer op of the input applies \"" + sent.name() + "\"");
        continue;
      }
      if (!handedOver.add(name)) {
        findings.gradient(place, "the gradient of \"" + name + "\" is sent more than once");
      }
      Reference.Update update = input.updates(name).get(0);
      if (input.summaryDecay(name).isPresent()) {
        comparison.expect(
            "the batch's part of \"" + name + "\"",
            input.beforeUpdates(sent.name()),
            sent.value(),
            place);
        continue;
      }
      comparison.expect("the gradient of \"" + name + "\"", update.gradient(), sent.value(), place);
      requireServerRule(input, update);
      first = first == null ? update : first;
      if (!rule(input, first).equals(rule(input, update))) {
        findings.different(
            place + "; and " + update.site().describe(),
            "one table has one rule and one learning rate, but the input updates \""
                + name
                + "\" by "
                + rule(input, update)
                + ", and \""
                + new Optimizer(first.site().op()).parameter()
                + "\" by "
                + rule(input, first));
      }
    }
  }

  private static String rule(Reference input, Reference.Update update) {
    return update.site().op().type()
        + update
            .input("LearningRate")
            .map(rate -> " at " + input.product(rate).describe())
            .orElse("");
  }

  private void requireServerRule(Reference input, Reference.Update update) {
    Op op = update.site().op();
    String name = "\"" + new Optimizer(op).parameter() + "\"";
    if (!Set.of("sgd", "adam", "adagrad").contains(op.type())) {
      findings.different(
          update.site().describe(),
          "the servers have no rule like the " + op.type() + " that updates " + name);
    } else if (update
        .input("LearningRate")
        .map(input::product)
        .filter(rate -> rate.unknowns().stream().anyMatch(term -> term.kind() != Term.Kind.STORED))
        .isPresent()) {
      findings.different(
          update.site().describe(),
          "the input works out the learning rate of "
              + name
              + " at each step, and the servers keep theirs");
    }
  }
}
