package scull.cli;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import scull.ir.diagnostic.DiagnosticType;
import scull.job.Launcher;
import scull.report.explain.Explainer;
import scull.report.explain.Explanation;
import scull.report.explain.Explanation.Lane;

/** Estimates what each role needs. The launcher writes the submission, and hands it over. */
@SuppressWarnings("unused")
@Command(
    name = "submit",
    description = "Has Slurm or Kubernetes train a job, with the options of run.",
    sortOptions = false)
final class SubmitCommand extends RunCommand {
  static final DiagnosticType NO_DEVICE =
      DiagnosticType.warning(
          "submit-device",
          "%s is for %s, but only memory and CPUs are asked for",
          "add the devices to what --dry-run prints, and submit that yourself");

  /** As the command line spells them. */
  enum Scheduler {
    slurm,
    kubernetes
  }

  @Option(
      names = "--to",
      required = true,
      paramLabel = "SCHEDULER",
      description = "slurm or kubernetes.")
  private Scheduler to;

  @Option(names = "--dry-run", description = "Only print what would be submitted.")
  private boolean dryRun;

  @Option(
      names = "--name",
      paramLabel = "NAME",
      description = "What the scheduler calls the job. Default: made from --save.")
  private String name;

  @Option(
      names = "--image",
      paramLabel = "IMAGE",
      description = "For Kubernetes: where the image of the Dockerfile is to be pulled from.")
  private String image;

  @Option(
      names = "--volume",
      paramLabel = "CLAIM:DIR",
      description = "For Kubernetes: a persistent volume claim, and where each pod mounts it.")
  private List<String> volumes;

  @Override
  public Integer call() {
    var given = spec().commandLine().getParseResult();
    if (Stream.of("--predict", "-o", "--fetch", "--keep").anyMatch(given::hasMatchedOption)) {
      throw wrongUsage("a submitted job does not predict; use scull predict on its checkpoint");
    }
    Optional<Integer> batchSize =
        Optional.ofNullable(given.<Integer>matchedOptionValue("--batch-size", null));
    if (batchSize.orElse(1) < 1) {
      throw wrongUsage("--batch-size must be at least 1");
    }
    LauncherCall call = new LauncherCall(this, job());
    call.preflight();
    return Launcher.run(
        call.arguments(demands(Explainer.explain(job(), batchSize, Optional.empty()))));
  }

  /** For the servers, and then for the trainers or each stage. */
  private List<String> demands(Explanation job) {
    List<String> demands = new ArrayList<>();
    demands.add(
        demand(
            "server",
            "PSERVER",
            job.servers(),
            lanes(job, Lane.Kind.SERVER).mapToDouble(Lane::bytes).max().orElse(0)));
    List<Lane> stages = lanes(job, Lane.Kind.STAGE).toList();
    if (stages.isEmpty()) {
      // One trainer holds every program of the job.
      demands.add(
          demand(
              "trainer",
              "TRAINER",
              job.trainers(),
              lanes(job, Lane.Kind.TRAINER).mapToDouble(Lane::bytes).sum()));
    }
    for (int index = 0; index < stages.size(); index++) {
      Lane stage = stages.get(index);
      // The first also holds the model as a whole, to load and to save it.
      double bytes = index == 0 ? stages.stream().mapToDouble(Lane::bytes).sum() : stage.bytes();
      demands.add(
          demand(
              "stage" + index, index == 0 ? "TRAINER" : "HETER_TRAINER", stage.processes(), bytes));
      if (!stage.device().equals("cpu")) {
        tell(List.of(NO_DEVICE.with(stage.name(), stage.device())));
      }
    }
    return demands;
  }

  private static Stream<Lane> lanes(Explanation job, Lane.Kind kind) {
    return job.lanes().stream().filter(lane -> lane.kind() == kind);
  }

  private static String demand(String name, String role, int processes, double bytes) {
    return "--demand=" + name + ":" + role + ":" + processes + ":" + Math.round(bytes);
  }
}
