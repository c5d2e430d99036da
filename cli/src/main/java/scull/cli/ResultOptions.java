package scull.cli;

import java.util.List;
import picocli.CommandLine.Option;

/** The options of every command that predicts, or writes a program that does. */
final class ResultOptions {
  @Option(
      names = "--fetch",
      split = ",",
      paramLabel = "VAR",
      description = "What to predict. A saved inference model has its own fetches as the default.")
  private List<String> fetches = List.of();

  @Option(names = "--json", description = "Print the results as JSON.")
  private boolean json;

  List<String> fetches() {
    return fetches;
  }

  boolean json() {
    return json;
  }
}
