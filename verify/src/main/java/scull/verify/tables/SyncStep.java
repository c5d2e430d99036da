package scull.verify.tables;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Sets;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import scull.ir.Program;
import scull.ir.analysis.Dataflow;
import scull.ir.op.Optimizer;
import scull.ir.op.OverTrainers;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.verify.step.Comparison;
import scull.verify.step.Findings;
import scull.verify.step.Reference;
import scull.verify.symbolic.Machine;
import scull.verify.symbolic.Site;

/** Runs a sync trainer's three segments, and checks what trainers combine between them. */
record SyncStep(Trainer trainer, Comparison comparison) {
  static final String SEGMENT = "scull_segment";
  private static final String COMPUTE = "compute";
  private static final String UPDATE = "update";
  private static final String PUSH = "push";
  private static final ImmutableList<String> SEGMENTS = ImmutableList.of(COMPUTE, UPDATE, PUSH);

  void run(Program source, int trainers) {
    Machine machine = trainer.machine;
    Dataflow flow = Dataflow.of(trainer.role.programs().main());
    List<Site> sites = machine.sites(0);
    requireSegments(sites);
    Set<String> dealt =
        DealtLists.sound(trainer, sites.stream().filter(it -> segment(it).equals(UPDATE)).toList());
    Set<String> needed = new HashSet<>();
    for (Site site : sites) {
      if (segment(site).equals(UPDATE)) {
        flow.reads(site.index()).stream()
            .filter(needed::add)
            .forEach(name -> requireCombined(site, name, dealt));
      } else if (trainers > 1) {
        requireNoUpdate(site, flow);
      }
      if (OverTrainers.of(site.op()).isEmpty()) {
        machine.run(site);
      }
    }
    Sets.difference(trainer.role.exchanges().keySet(), needed)
        .forEach(
            name ->
                findings()
                    .message(
                        "job.json", "trainers exchange \"" + name + "\", which no update reads"));
    requireMarkers(sites);
    boolean meets = sites.stream().anyMatch(site -> OverTrainers.of(site.op()).isPresent());
    if ((trainers > 1 || meets)
        && !new SharedTotals(trainer, source, comparison.input(), findings()).check()) {
      comparison.input().promises().loss().ifPresent(this::requireWeight);
    }
  }

  /** The launcher counts each segment's ops, and cuts the program at those counts. */
  private void requireSegments(List<Site> sites) {
    int reached = 0;
    for (Site site : sites) {
      int own = SEGMENTS.indexOf(segment(site));
      if (own < 0) {
        findings().value(site.describe(), "the op is in no segment of the step, so it never runs");
        continue;
      }
      if (own < reached) {
        findings()
            .value(
                site.describe(),
                "the op is in the "
                    + segment(site)
                    + " segment, but follows one of the "
                    + SEGMENTS.get(reached)
                    + " segment");
      }
      if (site.op().type().equals(RemoteOps.PUSH) && !segment(site).equals(PUSH)) {
        findings()
            .gradient(site.describe(), "the push does not wait until every trainer has pulled");
      }
      reached = own;
    }
  }

  /** Trainers combine only what the update segment reads. */
  private void requireNoUpdate(Site site, Dataflow flow) {
    if (site.op().input("Param").isEmpty() && site.op().subBlocks().isEmpty()) {
      return;
    }
    Reference input = comparison.input();
    flow.writes(site.index()).stream()
        .filter(name -> input.trained().contains(name) && input.summaryDecay(name).isEmpty())
        .forEach(
            name ->
                findings()
                    .unknown(
                        site.describe(),
                        "each trainer updates \""
                            + name
                            + "\" from its own gradient, in the "
                            + segment(site)
                            + " segment, so their copies may drift apart"));
  }

  private void requireMarkers(List<Site> sites) {
    Set<String> pushedIds =
        sites.stream()
            .filter(site -> segment(site).equals(PUSH))
            .flatMap(site -> RemoteOps.ids(site.op()).stream())
            .collect(toImmutableSet());
    Sets.difference(trainer.role.markers().keySet(), pushedIds)
        .forEach(
            name ->
                findings()
                    .deadlock(
                        trainer.machine.file(),
                        "sync trainers wait for the marker \""
                            + name
                            + "\", which no push carries"));
  }

  /** Every trainer must apply the same update, so what differs between them must be combined. */
  private void requireCombined(Site reader, String name, Set<String> dealt) {
    Machine machine = trainer.machine;
    Site writer = machine.writers().get(name);
    boolean backward = writer != null && writer.op().role().isBackward();
    boolean computed = writer == null || segment(writer).equals(COMPUTE);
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
    if (!found.equals(wanted) && !(isList && dealt.contains(name))) {
      findings()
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
      findings()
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

  static boolean computes(Site site) {
    return segment(site).equals(COMPUTE);
  }

  private static String segment(Site site) {
    return site.op().text(SEGMENT);
  }

  private Findings findings() {
    return comparison.findings();
  }
}
