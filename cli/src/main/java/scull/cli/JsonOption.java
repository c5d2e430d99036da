package scull.cli;

import picocli.CommandLine.Option;

/** The option of every command that reports. */
final class JsonOption {
  @Option(names = "--json", description = "Print JSON.")
  private boolean json;

  boolean isSet() {
    return json;
  }
}
