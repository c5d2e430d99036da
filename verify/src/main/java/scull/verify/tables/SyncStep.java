package scull.verify.tables;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import com.google.common.collect.Sets;
import java.util.HashSet;
import java.util.Set;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Optimizer;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Site;

/** Runs a sync trainer's three segments, and checks what trainers combine between them. */
record SyncStep(Trainer trainer, Comparison comparison) {
  private static final String SEGMENT = "scull_segment";
  private static final ImmutableList<String> SEGMENTS =
      ImmutableList.of("compute", "update", "push");

  void run(int trainers) {
    Machine machine = trainer.machine;
    Findings findings = comparison.findings();
    Dataflow flow = Dataflow.of(trainer.role.programs().main());
    ListMultimap<String, Site> segments =
        Multimaps.index(machine.sites(0), site -> site.op().text(SEGMENT));
    Set<String> needed = new HashSet<>();
    segments.forEach(
        (segment, site) -> {
          if (!SEGMENTS.contains(segment)) {
            findings.value(
                site.describe(), "the op is in no segment of the step, so it never runs");
          } else if (site.op().type().equals(RemoteOps.PUSH) && !segment.equals("push")) {
            findings.gradient(
                site.describe(), "the push does not wait until every trainer has pulled");
          }
        });
    for (String segment : SEGMENTS) {
      for (Site site : segments.get(segment)) {
        if (segment.equals("update")) {
          for (String name : flow.reads(site.index())) {
            if (needed.add(name)) {
              requireCombined(site, name);
            }
          }
        }
        machine.run(site);
      }
    }
    Sets.difference(trainer.role.exchanges().keySet(), needed)
        .forEach(
            name ->
                findings.message(
                    "job.json", "trainers exchange \"" + name + "\", which no update reads"));
    Set<String> pushedIds =
        segments.get("push").stream()
            .flatMap(site -> RemoteOps.ids(site.op()).stream())
            .collect(toImmutableSet());
    Sets.difference(trainer.role.markers().keySet(), pushedIds)
        .forEach(
            name ->
                findings.deadlock(
                    machine.file(),
                    "sync trainers wait for the marker \"" + name + "\", which no push carries"));
    if (trainers > 1) {
      comparison.input().promises().loss().ifPresent(this::requireWeight);
    }
  }

  /** Every trainer must apply the same update, so what differs between them must be combined. */
  private void requireCombined(Site reader, String name) {
    Machine machine = trainer.machine;
    Site writer = machine.writers().get(name);
    boolean backward = writer != null && writer.op().role().isBackward();
    boolean computed = writer == null || writer.op().text(SEGMENT).equals("compute");
    if (!computed
        || machine.tensor(name).isEmpty()
        || !(backward || machine.value(name).dependsOnData())) {
      return;
    }
    boolean isGradient =
        writer != null
            && (backward
                || Optimizer.of(reader.op())
                    .filter(found -> found.gradient().equals(name))
                    .isPresent());
    boolean isList = machine.value(name).is("concat") && !comparison.job().isUsersName(name);
    String wanted = isList ? "join" : isGradient ? "sum" : "first";
    String found = trainer.role.exchanges().getOrDefault(name, "nothing");
    if (!found.equals(wanted)) {
      comparison
          .findings()
          .gradient(
              reader.describe(),
              "trainers must combine \""
                  + name
                  + "\" by "
                  + wanted
                  + " before this op, but job.json has "
                  + found);
    }
  }

  private void requireWeight(String loss) {
    String seed = Slots.gradientOf(loss);
    Site writer = trainer.machine.writers().get(seed);
    boolean sums = comparison.input().promises().lossSums();
    if (writer != null && trainer.weighted.contains(seed) == sums) {
      comparison
          .findings()
          .different(
              writer.describe(),
              sums
                  ? "\""
                      + seed
                      + "\" is weighted by the trainer's share of the batch, though the loss is a sum"
                  : "\""
                      + seed
                      + "\" is not weighted by the trainer's share of the batch, so the gradients add up to too much");
    }
  }
}
