package scull.verify.tables;

import static java.util.Objects.requireNonNull;

import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import scull.ir.Op;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.op.Optimizer;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.step.Reference;
import scull.verify.symbolic.Product;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;

/**
 * Checks that a lone program applies or hands over each of its input's updates. Its servers are
 * taken to apply one optimizer, at one constant rate, to all that each table gets.
 */
final class LoneUpdates {
  static final DiagnosticType NO_SERVERS =
      DiagnosticType.notice(
          "check-lone-program",
          "a lone program does not say which rule and rate its servers apply, or in which order their tables hold the weights, so those are not compared",
          "");
  private final Comparison comparison;
  private final Reference input;
  private final Findings findings;
  private final LoneRules rules;
  private final Set<String> pulled;
  private final Set<String> handedOver;

  /**
   * @param rules the program, which has run
   */
  LoneUpdates(Comparison comparison, LoneRules rules, Set<String> pulled) {
    this.comparison = comparison;
    this.input = comparison.input();
    this.findings = comparison.findings();
    this.rules = rules;
    this.pulled = pulled;
    this.handedOver = new HashSet<>(pulled);
  }

  void check() {
    comparePushes();
    Map<String, String> owners = ownersOfGradients();
    rules.sends.asMap().values().forEach(send -> compareSend(send, owners));
    for (String name : handedOver) {
      Site writer = rules.machine.writers().get(name);
      if (writer != null && Optimizer.isUpdate(writer.op())) {
        findings.gradient(
            writer.describe(), "\"" + name + "\" is updated both here and on the servers");
      }
    }
    comparison.expectState(List.of(rules.machine), this::isLeftToServers);
    if (handedOver.isEmpty()) {
      comparison.expectEffects();
    } else {
      findings.report(NO_SERVERS.with());
    }
  }

  /** Whatever only updates write, such as moments and rates, is the servers' business too. */
  private boolean isLeftToServers(String name) {
    return handedOver.contains(name)
        || (!handedOver.isEmpty()
            && !input.trained().contains(name)
            && input.beforeUpdates(name).equals(input.entry(name)));
  }

  private void comparePushes() {
    Deliveries deliveries = new Deliveries(comparison);
    for (Push push : rules.pushes) {
      String table = requireNonNull(rules.tables.get((long) RemoteOps.tableId(push.site().op())));
      deliveries.pushes(table).add(rules.machine, push, Product.ONE);
    }
    for (String table : pulled) {
      deliveries.pushes(table).compare((own, pushed) -> expectFactor(table, own, pushed));
      input.updates(table).forEach(this::requireServerRule);
    }
  }

  private Map<String, String> ownersOfGradients() {
    Map<String, String> owners = new HashMap<>();
    input.trained().forEach(name -> owners.put(Slots.gradientOf(name), name));
    for (String name : input.trained()) {
      input
          .updates(name)
          .forEach(update -> owners.put(new Optimizer(update.site().op()).gradient(), name));
    }
    return owners;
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

  private void compareSend(Collection<Deliveries.Sent> send, Map<String, String> owners) {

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
      requireServerRule(update);
      first = first == null ? update : first;
      if (!rule(first).equals(rule(update))) {
        findings.different(
            place + "; and " + update.site().describe(),
            "one table has one rule and one learning rate, but the input updates \""
                + name
                + "\" by "
                + rule(update)
                + ", and \""
                + new Optimizer(first.site().op()).parameter()
                + "\" by "
                + rule(first));
      }
    }
  }

  private String rule(Reference.Update update) {
    return update.site().op().type()
        + update
            .input(Optimizer.RATE)
            .map(rate -> " at " + input.product(rate).describe())
            .orElse("");
  }

  private void requireServerRule(Reference.Update update) {
    Op op = update.site().op();
    String name = "\"" + new Optimizer(op).parameter() + "\"";
    if (!Set.of("sgd", "adam", "adagrad").contains(op.type())) {
      findings.different(
          update.site().describe(),
          "the servers have no rule like the " + op.type() + " that updates " + name);
    } else if (update
        .input(Optimizer.RATE)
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
