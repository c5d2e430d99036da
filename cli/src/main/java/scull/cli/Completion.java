package scull.cli;

import picocli.AutoComplete;

/** Prints the completion script for bash and zsh, which goes into the packages. */
final class Completion {
  /**
   * With this, bash offers no files after --data or --load, whose values are not typed as paths.
   */
  private static final String NO_FALLBACK = "compopt +o default";

  private Completion() {}

  public static void main(String[] args) {
    String script = AutoComplete.bash("scull", Main.commandLine());
    System.out.print(script.replace(NO_FALLBACK, ":"));
  }
}
