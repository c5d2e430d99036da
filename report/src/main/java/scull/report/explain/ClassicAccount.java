package scull.report.explain;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import scull.ir.Program;
import scull.job.manifest.JobManifest;
import scull.job.manifest.StoredJob;
import scull.job.manifest.UpdateEntry;
import scull.plan.spec.Mode;
import scull.report.explain.Explanation.Batch;
import scull.report.explain.Explanation.Holding;
import scull.report.explain.Explanation.Lane;

/** The classic runtime, whose servers are programs. */
final class ClassicAccount implements RuntimeAccount {
  static final String TRAINER = "trainer";

  private final StoredJob job;
  private final JobManifest.Classic manifest;
  private final Batch batch;
  private final Ledger ledger;
  private final Program input;
  private final Sizes step;
  private final Set<String> remote;
  private final Map<String, UpdateEntry> updates = new LinkedHashMap<>();

  ClassicAccount(StoredJob job, JobManifest.Classic manifest, Batch batch, Ledger ledger) {
    this.job = job;
    this.manifest = manifest;
    this.batch = batch;
    this.ledger = ledger;
    this.input = job.main(manifest.input(0));
    this.step = sizes(job.main(manifest.firstRole()));
    this.remote = Set.copyOf(manifest.remoteTables());

    manifest
        .updates()
        .forEach(update -> update.parameters().forEach(name -> updates.put(name, update)));
  }

  private Sizes sizes(Program program) {
    return new Sizes(input, program, Map.of(TRAINER, program), batch);
  }

  @Override
  public List<Sizes> steps() {
    return List.of(step);
  }

  /** Paddle 1.8.5 sets gRPC's limits to the largest int, at both ends. */
  @Override
  public long messageLimit() {
    return Integer.MAX_VALUE;
  }

  @Override
  public void record() {
    Set<String> parameters = manifest.common().parameters();
    Program main = requireNonNull(step.parts().get(TRAINER));
    List<Holding> memory = new ArrayList<>(step.memory(main, parameters, remote, 1));
    ClassicTraffic traffic = new ClassicTraffic(job, manifest.bindings().endpoints(), step, ledger);
    traffic.record(step, 1);
    if (job.isMode(Mode.GEO)) {
      int period = manifest.kSteps();
      ledger.assumeGeo(period);
      traffic.record(sizes(job.program(manifest.firstRole() + "/exchange.pb")), period);
      memory.add(
          new Holding(
              "weights as last exchanged",
              List.of(),
              updates.keySet().stream().mapToDouble(step::bytes).sum()));
    }
    ledger.add(
        new Lane(
            TRAINER,
            Lane.Kind.TRAINER,
            job.trainers(),
            "cpu",
            memory,
            Sections.of(main, step::source, Map.of())));
    ledger.assume("The trainers differ only in their ranks, so trainer 0 stands for all.");
    new ClassicServers(job, manifest.stored(), updates, remote, ledger).record(traffic);
  }
}
