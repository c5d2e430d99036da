package scull.verify.tables;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.Lists;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import scull.ir.Op;
import scull.ir.Program;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.batch.BatchAnalysis;
import scull.ir.batch.Seeds;
import scull.ir.batch.Total;
import scull.ir.op.DataOps;
import scull.ir.op.IdGuard;
import scull.ir.op.OverTrainers;
import scull.ir.op.Slots;
import scull.plan.facts.Deviation;
import scull.verify.step.Findings;
import scull.verify.step.Reference;
import scull.verify.symbolic.Site;

/**
 * Checks that sync trainers combine just the totals of the input's loss, each with its own weight,
 * before anything reads it, and likewise their gradients. Together they then compute what the input
 * does on their combined batch, so the rest of the check can pass over those ops.
 */
final class SharedTotals {
  private final Trainer trainer;
  private final Reference input;
  private final Findings findings;
  private final Dataflow flow;
  private final List<Site> sites;
  private final Set<String> losses;
  private final BatchAnalysis analysis;

  /** The combining ops that the input calls for. */
  private final Set<Integer> expected = new HashSet<>();

  SharedTotals(Trainer trainer, Program source, Reference input, Findings findings) {
    this.trainer = trainer;
    this.input = input;
    this.findings = findings;
    this.flow = Dataflow.of(trainer.role.programs().main());
    this.sites = trainer.machine.sites(0);
    Program bare = DataOps.remove(source);
    Dataflow given =
        Dataflow.of(
            bare.withRootVars(
                Lists.transform(
                    bare.root().vars(),
                    var -> input.isFeed(var.name()) ? var.with(Var.Flag.FEED, true) : var)));
    this.losses =
        Stream.concat(input.promises().loss().stream(), Seeds.losses(given))
            .collect(toImmutableSet());
    this.analysis = BatchAnalysis.of(given, losses);
  }

  /** Gives whether the job combines any, in which case the losses' weights are checked too. */
  boolean check() {
    sites.forEach(this::checkGuard);
    List<Site> combining =
        sites.stream().filter(site -> OverTrainers.of(site.op()).isPresent()).toList();
    if (combining.isEmpty() && (analysis.cause().isEmpty() || admitsDifference())) {
      return false;
    }
    Map<String, Total> totals = new HashMap<>();
    Map<String, String> shares = new HashMap<>();
    for (Total total : analysis.totals()) {
      totals.put(total.name(), total);
      checkTotal(total).ifPresent(share -> shares.put(total.name(), share));
    }
    for (Site site : sites) {
      for (String gradient : site.op().distinctInputs()) {
        Total.differentiatedBy(site.op(), gradient, totals)
            .ifPresent(
                total ->
                    checkGradient(
                        site,
                        total.gradientCombination(
                            gradient, shares.getOrDefault(total.name(), ""))));
      }
    }
    combining.stream()
        .filter(site -> !expected.contains(site.index()) || !SyncStep.computes(site))
        .forEach(
            site ->
                findings.different(
                    site.describe(),
                    "the input has nothing for trainers to combine in this way here"));
    if (!combining.isEmpty()) {
      losses.forEach(this::checkWeight);
    }
    return !combining.isEmpty();
  }

  private boolean admitsDifference() {
    return input.trained().stream()
        .anyMatch(name -> input.promises().allows(name, Deviation.Kind.SPLIT_BATCH));
  }

  /** Gives the variable with the trainer's share. */
  private Optional<String> checkTotal(Total total) {
    List<Integer> writers = flow.writers(total.name());
    if (writers.isEmpty()) {
      return Optional.empty();
    }
    int last = writers.get(writers.size() - 1);
    Optional<OverTrainers> found = OverTrainers.of(flow.op(last));
    Optional<String> share = found.flatMap(OverTrainers::share);
    Op wanted = total.combination(share.orElse(""));
    boolean isRight =
        writers.size() == 2
            && found.filter(op -> op.isLike(wanted)).isPresent()
            && share.filter(name -> flow.writers(name).size() > 1).isEmpty()
            && wanted.outputNames().stream()
                .flatMap(name -> flow.readers(name).stream())
                .allMatch(reader -> reader >= last);
    if (isRight) {
      expected.add(last);
    } else {
      findings.different(
          sites.get(writers.get(0)).describe(),
          "trainers must combine \""
              + total.name()
              + "\" before they use it, by "
              + wanted.type()
              + (total.counted().isEmpty()
                  ? ""
                  : " with the weight of \"" + total.counted() + '"'));
    }
    return share;
  }

  private void checkGradient(Site site, Op wanted) {
    String gradient = new OverTrainers(wanted).value();
    int writer = flow.before(site.index(), gradient).writer();
    if (writer != Dataflow.ENTRY
        && OverTrainers.of(flow.op(writer)).filter(op -> op.isLike(wanted)).isPresent()) {
      expected.add(writer);
    } else {
      findings.different(
          site.describe(),
          "trainers must add up \""
              + gradient
              + "\" before this op"
              + (wanted.inputNames().size() > 1 ? ", and each take its share" : ""));
    }
  }

  /** Every trainer has the whole of a combined loss, so each takes a share of its gradient. */
  private void checkWeight(String loss) {
    String seed = Slots.gradientOf(loss);
    boolean isWhole = !analysis.unreduced().contains(loss);
    if (!flow.writers(seed).isEmpty() && trainer.weighted.contains(seed) != isWhole) {
      findings.different(
          trainer.machine.placeOf(seed),
          "\""
              + seed
              + (isWhole ? "\" must be" : "\" must not be")
              + " weighted by the trainer's share of the batch");
    }
  }

  private void checkGuard(Site site) {
    String guard = site.op().text(OverTrainers.UNLESS_EMPTY);
    Optional<String> needed =
        IdGuard.of(site.op()).map(IdGuard::ids).or(() -> analysis.guards().of(site.op()));
    if (!guard.isEmpty() && !needed.equals(Optional.of(guard))) {
      findings.different(
          site.describe(),
          "the op is skipped while \"" + guard + "\" is empty, but may have a result even then");
    }
  }
}
