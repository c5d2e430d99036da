package scull.cli;

import java.util.List;
import picocli.CommandLine.Option;

/** The option of every command that predicts, or writes a program that does. */
final class FetchOption {
  @Option(
      names = "--fetch",
      split = ",",
      paramLabel = "VAR",
      description = "What to predict. Default: the model's predictions.")
  private List<String> names = List.of();

  List<String> names() {
    return names;
  }
}
