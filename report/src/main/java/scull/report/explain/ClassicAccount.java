package scull.report.explain;

import static com.google.common.collect.ImmutableSet.toImmutableSet;
import static java.util.Objects.requireNonNull;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import scull.ir.Program;
import scull.plan.spec.Mode;
import scull.report.explain.Explanation.Batch;
import scull.report.explain.Explanation.Holding;
import scull.report.explain.Explanation.Lane;
import scull.report.folder.Node;
import scull.report.folder.SavedJob;
import scull.serialization.program.ProgramFiles;

/** The classic runtime, whose servers are programs. */
final class ClassicAccount implements RuntimeAccount {
  static final String TRAINER = "trainer";

  private final SavedJob job;
  private final Node manifest;
  private final Batch batch;
  private final Ledger ledger;
  private final Program input;
  private final Sizes step;
  private final Set<String> remote;
  private final Map<String, Node> updates = new LinkedHashMap<>();

  ClassicAccount(SavedJob job, Batch batch, Ledger ledger) {
    this.job = job;
    this.manifest = job.manifest();
    this.batch = batch;
    this.ledger = ledger;
    this.input = ProgramFiles.read(job.folder().resolve("input/main.pb"));
    this.step = sizes(job.main(manifest.first("roles").get("folder")));
    this.remote = Set.copyOf(manifest.texts("remote_tables"));

    manifest
        .items("updates")
        .forEach(update -> update.texts("parameters").forEach(name -> updates.put(name, update)));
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
    Set<String> parameters =
        manifest.items("verdicts").stream()
            .map(each -> each.text("parameter"))
            .collect(toImmutableSet());
    Program main = requireNonNull(step.parts().get(TRAINER));
    List<Holding> memory = new ArrayList<>(step.memory(main, parameters, remote, 1));
    ClassicTraffic traffic = new ClassicTraffic(job, step, ledger);
    traffic.record(step, 1);
    if (job.isMode(Mode.GEO)) {
      int period = manifest.count("k_steps");
      ledger.assumeGeo(period);
      Path exchange = job.subfolder(manifest.first("roles").get("folder")).resolve("exchange.pb");
      traffic.record(sizes(ProgramFiles.read(exchange)), period);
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
    new ClassicServers(job, updates, remote, ledger).record(traffic);
  }
}
