package scull.cli;

import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import scull.ir.diagnostic.Diagnostics;
import scull.job.manifest.Manifests;
import scull.job.serve.Inference;
import scull.job.serve.SavedModels;

/** Rewrites the program, and declares the other options. The launcher acts on those. */
@SuppressWarnings("unused")
@Command(
    name = "predict",
    description = "Writes a trained model's predictions, with its embeddings on servers.",
    sortOptions = false)
final class PredictCommand extends Subcommand implements Callable<Integer> {
  @Parameters(
      paramLabel = "JOB",
      description =
          "A folder that transpile wrote. Or, with no job, a model or a saved inference model.")
  private Path model;

  @Option(
      names = "--checkpoint",
      paramLabel = "DIR",
      description =
          "A checkpoint, or Paddle tensor files. Default: a saved inference model's own weights.")
  private String checkpoint;

  @Option(
      names = "--servers",
      split = ",",
      paramLabel = "HOST:PORT",
      description = "The job's running servers, in order. Default: start some from the checkpoint.")
  private List<String> servers;

  @Option(
      names = "--data",
      required = true,
      arity = "1..*",
      paramLabel = "FILE",
      description = "CSV, Parquet or MultiSlot files, folders or globs.")
  private List<String> data;

  @Option(
      names = {"-o", "--output"},
      required = true,
      paramLabel = "FILE",
      description = "A .csv, .tsv or .parquet file, or else lines with a tab between the fetches.")
  private String output;

  @Option(
      names = "--keep",
      split = ",",
      paramLabel = "COLUMN",
      description = "Columns of the data to write beside the predictions, such as an id.")
  private List<String> keep = List.of();

  @Option(
      names = "--feeds",
      split = ",",
      paramLabel = "NAME",
      description = "The slots of the data, in order, if not those of training.")
  private List<String> feeds;

  @Mixin private ProgramOption program;

  @Mixin private LaunchOptions launch;

  @Mixin private FetchOption fetch;

  @Mixin private JsonOption json;

  @Override
  public Integer call() {
    return new LauncherCall(this, model).runWith(this::rewrite);
  }

  private Inference rewrite(Diagnostics diagnostics) {
    return Manifests.isJob(model)
        ? Inference.forJob(model, program.name(), fetch.names(), diagnostics)
        : Inference.alone(SavedModels.read(model), fetch.names(), diagnostics);
  }
}
