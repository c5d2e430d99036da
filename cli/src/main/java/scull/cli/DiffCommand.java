package scull.cli;

import picocli.CommandLine.Command;

@Command(name = "diff", hidden = true)
final class DiffCommand {}
