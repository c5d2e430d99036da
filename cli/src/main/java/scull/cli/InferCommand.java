package scull.cli;

import picocli.CommandLine.Command;

@Command(name = "infer", hidden = true)
final class InferCommand {}
