package scull.report.explain;

import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import scull.ir.diagnostic.Wording;
import scull.job.manifest.JobManifest;
import scull.job.manifest.StoredJob;
import scull.job.mend.Mending;
import scull.plan.spec.HeterSpec;
import scull.report.explain.Explanation.Batch;
import scull.report.explain.Explanation.Lane;
import scull.report.explain.Explanation.Link;
import scull.report.explain.Explanation.Parameter;
import scull.report.explain.Explanation.Saving;

/** Explains a job from its folder alone. */
public final class Explainer {
  private Explainer() {}

  /** What is not given comes from a heter job's cost model, or else from its defaults. */
  public static Explanation explain(
      Path folder, Optional<Integer> batchSize, Optional<Integer> sequenceLength) {
    Mending mending = Mending.of(StoredJob.read(folder));
    StoredJob job = mending.job();
    JobManifest manifest = job.manifest();
    HeterSpec.Costs costs =
        manifest instanceof JobManifest.Tables tables && tables.pipeline().isPresent()
            ? tables.pipeline().get().costs()
            : HeterSpec.Costs.DEFAULTS;
    Batch batch =
        new Batch(
            batchSize.orElse(costs.batchSize()), sequenceLength.orElse(costs.sequenceLength()));
    Ledger ledger = new Ledger();
    ledger.assume(
        "A step has "
            + Wording.count(batch.size(), "sample")
            + " (--batch-size), and a sequence or any other unknown extent has "
            + Wording.count(batch.sequenceLength(), "item")
            + " (--sequence-length).");
    ledger.assume(
        "A batch's ids all differ, as far as their table has rows, and spread evenly over its rows. Repeated ids make the traffic smaller.");
    ledger.assume(
        "A link's bytes are the payload from one process to one other. Headers, progress reports, evaluation and checkpoints are left out.");
    ledger.assume(
        "A trainer keeps every temporary of a step at once. Paddle's own footprint and the data's buffers are left out.");
    RuntimeAccount account =
        manifest instanceof JobManifest.Tables tables
            ? new TablesAccount(job, tables, batch, ledger)
            : new ClassicAccount(job, (JobManifest.Classic) manifest, batch, ledger);
    account.record();
    List<Parameter> parameters =
        manifest.common().verdicts().stream()
            .map(
                verdict ->
                    new Parameter(
                        verdict.parameter(),
                        verdict.home().label(),
                        verdict.home().pluralLabel(),
                        verdict.reason(),
                        verdict.fidelity().label(),
                        verdict.differences()))
            .toList();
    List<Lane> lanes = ledger.lanes();
    List<Link> links = ledger.links(account.messageLimit());
    return new Explanation(
        String.valueOf(folder.toAbsolutePath().normalize().getFileName()),
        manifest.runtime().label(),
        manifest.common().mode().label(),
        job.servers(),
        job.trainers(),
        batch,
        parameters,
        manifest.common().perTrainer(),
        ledger.tables(),
        Fusion.of(account.steps(), parameters),
        passes(manifest),
        lanes,
        links,
        ledger.assumptions(),
        Stream.concat(mending.diagnostics().stream(), Warnings.of(lanes, links).stream()).toList());
  }

  private static List<Saving> passes(JobManifest manifest) {
    return manifest instanceof JobManifest.Tables tables
        ? tables.roles().stream()
            .flatMap(role -> role.passes().stream().map(pass -> new Saving(role.folder(), pass)))
            .toList()
        : List.of();
  }
}
