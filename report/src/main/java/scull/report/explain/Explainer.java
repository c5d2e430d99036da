package scull.report.explain;

import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import scull.ir.diagnostic.Wording;
import scull.plan.spec.HeterSpec;
import scull.report.explain.Explanation.Batch;
import scull.report.explain.Explanation.Lane;
import scull.report.explain.Explanation.Link;
import scull.report.explain.Explanation.Parameter;
import scull.report.folder.Node;
import scull.report.folder.SavedJob;

/** Explains a job from its folder alone. */
public final class Explainer {
  private Explainer() {}

  /** What is not given comes from a heter job's cost model, or else from its defaults. */
  public static Explanation explain(
      Path folder, Optional<Integer> batchSize, Optional<Integer> sequenceLength) {
    SavedJob job = SavedJob.read(folder);
    Node manifest = job.manifest();
    Optional<Node> costs =
        Optional.of(manifest)
            .filter(all -> all.has("heter"))
            .map(all -> all.get("heter").get("costs"));
    Batch batch =
        new Batch(
            batchSize
                .or(() -> costs.map(stated -> stated.count("batch_size")))
                .orElse(HeterSpec.Costs.DEFAULTS.batchSize()),
            sequenceLength
                .or(() -> costs.map(stated -> stated.count("sequence_length")))
                .orElse(HeterSpec.Costs.DEFAULTS.sequenceLength()));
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
        job.isClassic()
            ? new ClassicAccount(job, batch, ledger)
            : new TablesAccount(job, batch, ledger);
    account.record();
    List<Parameter> parameters =
        manifest.items("verdicts").stream()
            .map(
                verdict ->
                    new Parameter(
                        verdict.text("parameter"),
                        verdict.text("home"),
                        verdict.has("reason") ? verdict.text("reason") : "job.json gives no reason",
                        verdict.text("verdict"),
                        verdict.texts("differences")))
            .toList();
    List<Lane> lanes = ledger.lanes();
    List<Link> links = ledger.links(account.messageLimit());
    return new Explanation(
        String.valueOf(folder.toAbsolutePath().normalize().getFileName()),
        manifest.text("runtime"),
        manifest.text("mode"),
        job.servers(),
        job.trainers(),
        batch,
        parameters,
        manifest.texts("per_trainer"),
        ledger.tables(),
        Fusion.of(account.steps(), parameters),
        lanes,
        links,
        ledger.assumptions(),
        Warnings.of(lanes, links));
  }
}
