package scull.cli;

import picocli.CommandLine.Command;

@Command(name = "explain", hidden = true)
final class ExplainCommand {}
