package scull.cli;

import picocli.CommandLine.Option;

/** The options of every command that starts processes. The launcher acts on them. */
@SuppressWarnings("unused")
final class LaunchOptions {
  @Option(
      names = "--batch-size",
      paramLabel = "N",
      description = "Samples in each step of one process. Default: 32.")
  private int batchSize;

  @Option(
      names = "--pipe-command",
      paramLabel = "COMMAND",
      description = "A shell command that turns each file into MultiSlot lines.")
  private String pipeCommand;

  @Option(
      names = "--sample-id",
      description = "Each MultiSlot line starts with a text id, which its prediction also gets.")
  private boolean sampleId;

  @Option(
      names = "--log-dir",
      paramLabel = "DIR",
      description = "Keep the logs and a run's curves here. Default: logs after a failure.")
  private String logDir;
}
