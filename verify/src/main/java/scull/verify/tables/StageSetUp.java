package scull.verify.tables;

import static com.google.common.collect.ImmutableSet.toImmutableSet;

import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import scull.ir.Block;
import scull.ir.Op;
import scull.serialization.trainer.DescribedTrainer;
import scull.verify.step.Findings;
import scull.verify.symbolic.Site;

/**
 * Checks that a stage can start: its listener, its description and what the launcher binds.
 *
 * @param replicas the processes of every stage
 */
record StageSetUp(TablesJob.Role role, int stage, List<Integer> replicas, Findings findings) {
  private static final int MOST_MICROBATCHES = 10;

  void check(Optional<Site> listener) {
    listener.ifPresentOrElse(
        this::checkListener,
        () ->
            findings.deadlock(
                role.programs().mainFile(), "stage " + stage + " does not start its listener"));
    role.description().ifPresent(this::checkDescription);
    role.stage().orElseThrow().sites().forEach(this::checkBinding);
  }

  private void checkListener(Site site) {
    int fanIn = stage == 0 ? 0 : replicas.get(stage - 1);
    if (fanIn > 0 && site.op().integer("fanin", 1) != fanIn) {
      findings.deadlock(
          site.describe(), "fanin must be " + fanIn + ", the processes of the stage before");
    }
    Set<String> named =
        site.op().texts("message_to_block_id").stream()
            .map(entry -> entry.substring(entry.lastIndexOf(':') + 1))
            .collect(toImmutableSet());
    for (int block = 1; block < role.programs().main().blocks().size(); block++) {
      if (!named.contains(Integer.toString(block))) {
        findings.message(site.describe(), "message_to_block_id has no name for block " + block);
      }
    }
  }

  private void checkDescription(DescribedTrainer found) {
    if (found.stage() != stage
        || found.stages() != replicas.size()
        || !found.replicas().equals(replicas)
        || found.microbatches() < 1
        || found.microbatches() > MOST_MICROBATCHES) {
      findings.deadlock(
          role.descriptionFile(),
          String.format(
              Locale.ROOT,
              "it must describe stage %d of %d, with the processes %s and 1 to %d microbatches",
              stage,
              replicas.size(),
              replicas,
              MOST_MICROBATCHES));
    }
    if (!found.worker().equals("HeterSectionWorker")) {
      findings.deadlock(
          role.descriptionFile(),
          "only HeterSectionWorker runs a stage, and it names " + found.worker());
    }
  }

  private void checkBinding(TablesJob.BindingSite site) {
    List<Block> blocks = role.programs().main().blocks();
    List<Op> ops = site.block() < blocks.size() ? blocks.get(site.block()).ops() : List.of();
    String place = role.programs().mainFile() + ", block " + site.block() + ", op " + site.op();
    if (site.op() >= ops.size() || ops.get(site.op()).attribute(site.attribute()).isEmpty()) {
      findings.message(
          place,
          "job.json has the launcher bind an address or a rank here, but this op takes none");
    } else if (!site.value().equals(TablesJob.BindingSite.expectedIn(site.attribute()))) {
      findings.message(
          place, "job.json has the launcher bind " + site.value() + " to " + site.attribute());
    }
  }
}
