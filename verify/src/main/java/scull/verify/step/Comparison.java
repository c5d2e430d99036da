package scull.verify.step;

import com.google.common.collect.Maps;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import scull.ir.Program;
import scull.ir.op.RemoteOps;
import scull.verify.symbolic.Divergence;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Side;
import scull.verify.symbolic.Site;
import scull.verify.symbolic.Term;
import scull.verify.symbolic.Terms;

/** Holds the values that a job's roles compute against those of the input. */
public final class Comparison {
  private final Reference input;
  private final Side job;
  private final Findings findings;
  private final Set<List<Term>> followed = new HashSet<>();

  public Comparison(Reference input, Findings findings) {
    this.input = input;
    this.job = input.side().opposite();
    this.findings = findings;
  }

  public Reference input() {
    return input;
  }

  public Side job() {
    return job;
  }

  public Terms terms() {
    return job.terms();
  }

  public Findings findings() {
    return findings;
  }

  /** One of the job's startup programs, when it has run. */
  public Machine started(String file, Program startup) {
    return Machine.started(job.opposite(), file, startup);
  }

  /**
   * Reports the first value that differs, unless an earlier report has named it.
   *
   * @param place where to point if no op of the job is to blame
   */
  public void expect(String what, Term expected, Term actual, String place) {
    findings.countComparison();
    if (expected.equals(actual)) {
      return;
    }
    Divergence.find(expected, actual, input.side(), job, followed)
        .ifPresent(
            found ->
                findings.different(
                    found.inJob().map(origin -> origin.site().describe()).orElse(place)
                        + found
                            .inInput()
                            .map(origin -> "; and " + origin.site().describe())
                            .orElse(""),
                    what
                        + " differs from the input's"
                        + found
                            .inJob()
                            .or(found::inInput)
                            .map(Side.Origin::name)
                            .filter(name -> !name.isEmpty())
                            .map(name -> ", first at \"" + name + "\"")
                            .orElse("")
                        + ": there is "
                        + found.contrast()));
  }

  /**
   * Compares the loss, the metrics and what is scored.
   *
   * @param roles the roles that together make one pass over a batch
   */
  public void expectResults(List<Machine> roles) {
    Promises promises = input.promises();
    promises.loss().ifPresent(loss -> expectResult("the loss", loss, roles));
    input.metrics().forEach(name -> expectResult("the metric", name, roles));
    promises.scored().stream()
        // What only evaluation reads may have been pruned.
        .filter(name -> roles.stream().anyMatch(role -> role.writers().containsKey(name)))
        .forEach(name -> expectResult("the scored", name, roles));
  }

  private void expectResult(String what, String name, List<Machine> roles) {
    Term expected = input.step().value(name);
    List<Machine> writers =
        roles.stream().filter(role -> role.writers().containsKey(name)).toList();

    if (input.step().writers().containsKey(name)) {
      // Several stages may write one name in turn, and the last version is what counts.
      Machine role =
          writers.stream()
              .filter(each -> each.value(name).equals(expected))
              .findFirst()
              .orElse(writers.isEmpty() ? roles.get(0) : writers.get(writers.size() - 1));
      expect(what + " \"" + name + "\"", expected, role.value(name), role.file());
    }
  }

  /**
   * Compares each stored variable that either side changes.
   *
   * @param elsewhere what the caller compares in another way
   */
  public void expectState(List<Machine> roles, Predicate<String> elsewhere) {
    Set<String> changed = new LinkedHashSet<>(input.step().writers().keySet());
    roles.forEach(role -> changed.addAll(role.writers().keySet()));
    for (String name : changed) {
      if (input.isStored(name) && !elsewhere.test(name)) {
        List<Machine> writers =
            roles.stream().filter(role -> role.writers().containsKey(name)).toList();
        if (writers.isEmpty()) {
          expectNext(name, input.entry(name), roles.get(0).file());
        }
        writers.forEach(role -> expectNext(name, role.value(name), role.file()));
      }
    }
  }

  /** Compares what a stored variable holds after the step. */
  public void expectNext(String name, Term actual, String place) {
    expect("the update of \"" + name + "\"", input.step().value(name), actual, place);
  }

  /** Compares the value that a variable has before the first step. */
  public void expectInitial(String name, Term actual, String place) {
    if (input.startup().writers().containsKey(name)) {
      expect("the starting value of \"" + name + "\"", input.startup().value(name), actual, place);
    }
  }

  /** A local lookup stops at an id outside its table, so a pull of a bounded one must too. */
  public void expectGuards(Machine role, Site pull, String table) {
    for (String name : RemoteOps.ids(pull.op())) {
      Term ids = role.value(name);
      // The rows of a merged gradient have been pulled before.
      if (role.lookups().mergedFrom(ids).isEmpty()) {
        expectGuard(role, pull, name, ids, table);
      }
    }
  }

  /** The same, for one list of ids. */
  public void expectGuard(Machine role, Site pull, String name, Term ids, String table) {
    long rows =
        input.step().tensor(table).stream()
            .flatMap(type -> type.shape().stream())
            .findFirst()
            .orElse(0L);
    role.guards()
        .faultOfPull(name, ids, table, rows)
        .ifPresent(fault -> findings.different(pull.describe(), fault));
  }

  /** Compares the ops that may do more than write their outputs, such as print. Call it last. */
  public void expectEffects() {
    if (findings.hasErrors()) {
      return;
    }
    Maps.filterKeys(input.side().effects(), call -> !job.effects().containsKey(call))
        .values()
        .forEach(
            site ->
                findings.different(
                    site.describe(),
                    "no role runs this " + site.op().type() + " op on the same values"));
    Maps.filterKeys(job.effects(), call -> !input.side().effects().containsKey(call))
        .values()
        .forEach(
            site ->
                findings.unknown(
                    site.describe(),
                    "the input has no such "
                        + site.op().type()
                        + " op, and its effect is not known"));
  }
}
