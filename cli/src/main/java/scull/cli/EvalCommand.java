package scull.cli;

import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Declares the options, for their help and their types. The launcher acts on them. */
@SuppressWarnings("unused")
@Command(
    name = "eval",
    description = "Reports a checkpoint's loss and metrics on held-out data.",
    sortOptions = false)
final class EvalCommand extends Subcommand implements Callable<Integer> {
  @Parameters(paramLabel = "JOB", description = "A folder that transpile wrote.")
  private Path job;

  @Option(
      names = "--checkpoint",
      required = true,
      paramLabel = "DIR",
      description = "A checkpoint, or Paddle tensor files.")
  private String checkpoint;

  @Option(
      names = "--data",
      required = true,
      arity = "1..*",
      paramLabel = "FILE",
      description = "CSV, Parquet or MultiSlot files, folders or globs.")
  private List<String> data;

  @Mixin private LaunchOptions launch;

  @Mixin private JsonOption json;

  @Override
  public Integer call() {
    return new LauncherCall(this, job).run();
  }
}
