package scull.cli;

import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The option of every command that takes one of a job's programs. */
final class ProgramOption {
  @Option(
      names = "--program",
      paramLabel = "NAME",
      description =
          "Which of the job's programs predicts. Default: the first that has the fetches.")
  private @Nullable String name;

  Optional<String> name() {
    return Optional.ofNullable(name);
  }
}
