package scull.cli;

import picocli.CommandLine.Command;

@Command(name = "predict", hidden = true)
final class PredictCommand {}
