package scull.cli;

import picocli.CommandLine.Command;

@Command(name = "check", hidden = true)
final class CheckCommand {}
