package scull.cli;

import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import scull.job.serve.Inference;

/** Declares the options, for their help and their types. The launcher acts on them. */
@SuppressWarnings("unused")
@Command(
    name = "run",
    description = "Trains a job on this machine, with Paddle's own runtime.",
    sortOptions = false)
sealed class RunCommand extends Subcommand implements Callable<Integer> permits SubmitCommand {
  /** As the command line spells them. */
  enum SaveMode {
    full,
    base,
    delta
  }

  @Parameters(paramLabel = "JOB", description = "A folder that transpile wrote.")
  private Path job;

  @Option(
      names = "--data",
      arity = "1..*",
      paramLabel = "FILE",
      description =
          "CSV, Parquet or MultiSlot files, folders or globs, dealt to the trainers in turn.")
  private List<String> data;

  @Option(names = "--synthetic", description = "Make up batches from the feeds.")
  private boolean synthetic;

  @Option(names = "--epochs", paramLabel = "N", description = "Passes over the data. Default: 1.")
  private int epochs;

  @Option(
      names = "--steps",
      paramLabel = "N",
      description = "The most steps of each trainer. Default: all, or 100 synthetic ones.")
  private long steps;

  @Option(names = "--shuffle", description = "Shuffle files and lines, anew in each epoch.")
  private boolean shuffle;

  @Option(
      names = "--seed",
      paramLabel = "N",
      description = "For shuffling and synthetic data. Default: 0.")
  private long seed;

  @Option(
      names = "--drop-last",
      description = "Leave out a trainer's last batch of an epoch, if it is short.")
  private boolean dropLast;

  @Option(
      names = "--eval",
      arity = "1..*",
      paramLabel = "FILE",
      description = "Held-out data, on which to report the loss and the metrics.")
  private List<String> eval;

  @Option(
      names = "--eval-every",
      paramLabel = "PERIOD",
      description =
          "Also evaluate after so many steps, after so long, as in 10m, or each \"epoch\".")
  private String evalEvery;

  @Option(
      names = "--keep-best",
      paramLabel = "METRIC",
      description = "End with the checkpoint that scored best by this metric, or by \"loss\".")
  private String keepBest;

  @Option(
      names = "--early-stop",
      paramLabel = "N",
      description =
          "Stop after N evaluations in a row that do not improve that metric, or the loss.")
  private int earlyStop;

  @Option(
      names = "--load",
      paramLabel = "DIR",
      description = "Start from a checkpoint, or from Paddle tensor files named after variables.")
  private String load;

  @Option(
      names = "--warm-start",
      paramLabel = "PATH",
      description =
          "Keep the weights that match from any checkpoint, an export, tensor files, or a .pdparams, .npy, .npz or key-to-vector file. Repeat it for several; NAME=PATH names a file's weight.")
  private List<String> warmStart;

  @Option(
      names = "--rewind",
      description = "Read the data from its start, and not from where the checkpoint left it.")
  private boolean rewind;

  @Option(
      names = "--save",
      paramLabel = "DIR",
      description = "Write a checkpoint at the end, and whenever this command gets SIGUSR1.")
  private String save;

  @Option(
      names = "--save-every",
      paramLabel = "PERIOD",
      description =
          "Also write it after so many steps, as in 1000, or so long, as in 30s, 10m or 1h.")
  private String saveEvery;

  @Option(
      names = "--save-mode",
      paramLabel = "MODE",
      description =
          "full (the default); base, for deltas to build on; or delta, the changes since --load.")
  private SaveMode saveMode;

  @Option(
      names = "--resume",
      description = "Go on from the checkpoint in --save if there is one, and train nothing twice.")
  private boolean resume;

  @Option(
      names = "--max-restarts",
      paramLabel = "N",
      description = "How often to start again from the last checkpoint if a role dies. Default: 0.")
  private int maxRestarts;

  @Option(
      names = "--stop-timeout",
      paramLabel = "SECONDS",
      description = "How long the save that SIGTERM asks for may take. Default: 120.")
  private double stopSeconds;

  @Option(
      names = "--predict",
      arity = "1..*",
      paramLabel = "FILE",
      description = "Data to predict at the end, against the job's live servers.")
  private List<String> predict = List.of();

  @Option(
      names = {"-o", "--output"},
      paramLabel = "FILE",
      description = "Where the predictions go.")
  private @Nullable String output;

  @Option(
      names = "--keep",
      split = ",",
      paramLabel = "COLUMN",
      description = "Columns of the data to write beside the predictions, such as an id.")
  private List<String> keep = List.of();

  @Option(
      names = "--compare",
      description = "Also train the input locally, and report each parameter's largest difference.")
  private boolean compare;

  @Mixin private ProgramOption program;

  @Mixin private LaunchOptions launch;

  @Option(
      names = "--wait",
      paramLabel = "SECONDS",
      description = "Under Paddle's launcher: how long to wait for the other roles. Default: 600.")
  private double waitSeconds;

  @Option(
      names = "--stall-timeout",
      paramLabel = "SECONDS",
      description =
          "Fail after so long with no step and no work on a file; 0 for never. Default: 600.")
  private double stallSeconds;

  @Mixin private FetchOption fetch;

  @Mixin private JsonOption json;

  /** For a role that Paddle's launcher starts in Python. */
  @Option(names = "--preflight", hidden = true)
  private boolean preflightOnly;

  final Path job() {
    return job;
  }

  @Override
  public Integer call() {
    if (predict.isEmpty() ? output != null || !fetch.names().isEmpty() : output == null) {
      throw wrongUsage("--predict and -o go together, and --fetch needs them");
    }
    if (predict.isEmpty() && !keep.isEmpty()) {
      throw wrongUsage("--keep goes with --predict");
    }
    LauncherCall call = new LauncherCall(this, job);
    if (preflightOnly) {
      call.preflight();
      return 0;
    }
    if (predict.isEmpty()) {
      return call.run();
    }
    return call.runWith(
        diagnostics -> Inference.forJob(job, program.name(), fetch.names(), diagnostics));
  }
}
