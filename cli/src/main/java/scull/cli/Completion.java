package scull.cli;

import picocli.AutoComplete;

/** Prints the completion script for bash and zsh, which goes into the packages. */
final class Completion {
  private Completion() {}

  public static void main(String[] args) {
    System.out.print(AutoComplete.bash("scull", Main.commandLine()));
  }
}
