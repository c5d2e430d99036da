package scull.cli;

import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;
import scull.job.Launcher;

/** Declares the options, for their help and their types. The launcher acts on them. */
@SuppressWarnings("unused")
@Command(
    name = "run",
    description = "Trains a job on this machine, with Paddle's own runtime.",
    sortOptions = false)
final class RunCommand implements Callable<Integer> {
  @Spec private CommandSpec command;

  @Parameters(paramLabel = "JOB", description = "A folder that transpile wrote.")
  private String job;

  @Option(
      names = "--data",
      arity = "1..*",
      paramLabel = "FILE",
      description = "MultiSlot files, folders or globs, dealt to the trainers in turn.")
  private List<String> data;

  @Option(names = "--synthetic", description = "Make up batches from the feeds.")
  private boolean synthetic;

  @Option(
      names = "--batch-size",
      paramLabel = "N",
      description = "Samples in each trainer's step. Default: 32.")
  private int batchSize;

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
      names = "--pipe-command",
      paramLabel = "COMMAND",
      description = "A shell command that turns each file into MultiSlot lines.")
  private String pipeCommand;

  @Option(
      names = "--eval",
      arity = "1..*",
      paramLabel = "FILE",
      description = "Held-out data, on which to report loss and AUC.")
  private List<String> eval;

  @Option(
      names = "--load",
      paramLabel = "DIR",
      description = "Start from a checkpoint, or from Paddle tensor files named after variables.")
  private String load;

  @Option(names = "--save", paramLabel = "DIR", description = "Write a checkpoint at the end.")
  private String save;

  @Option(
      names = "--compare",
      description = "Also train the input locally, and report each parameter's largest difference.")
  private boolean compare;

  @Option(
      names = "--log-dir",
      paramLabel = "DIR",
      description = "Keep each process's log here. Default: kept only after a failure.")
  private String logDir;

  @Option(names = "--json", description = "Print the results as JSON.")
  private boolean json;

  @Override
  public Integer call() {
    List<String> arguments = new ArrayList<>(List.of("run"));
    for (OptionSpec option :
        new LinkedHashSet<>(command.commandLine().getParseResult().matchedOptions())) {
      if (option.arity().max() == 0) {
        arguments.add(option.longestName());
      } else {
        option.stringValues().forEach(value -> arguments.add(option.longestName() + "=" + value));
      }
    }
    if (command.root().findOption("--debug").<Boolean>getValue()) {
      arguments.add("--debug");
    }
    arguments.addAll(List.of("--", job));
    return Launcher.run(arguments);
  }
}
