package scull.cli;

import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import scull.job.check.Checker;
import scull.job.manifest.Manifests;
import scull.job.mend.Mending;
import scull.report.check.CheckSummary;
import scull.verify.step.Report;

@Command(
    name = "check",
    description = "Checks that a job's roles fit together, and that they train as its input does.")
final class CheckCommand extends Subcommand implements Callable<Integer> {
  @Parameters(paramLabel = "PROGRAM|JOB", description = "A job folder, or a program in any format.")
  private Path subject;

  @Option(
      names = "--against",
      paramLabel = "INPUT",
      description = "The program or model folder that PROGRAM was made from.")
  private @Nullable Path input;

  @Mixin private JsonOption json;

  @Override
  public Integer call() {
    boolean isJob = Manifests.isJob(subject);
    if (isJob && input != null) {
      throw wrongUsage("a job holds its own input, so --against is only for a lone program");
    }
    Report report =
        isJob ? Mending.check(subject) : Checker.program(subject, Optional.ofNullable(input));
    tell(report.diagnostics());
    CheckSummary summary = new CheckSummary(report, isJob);
    print(json.isSet() ? summary.json() : summary.text());
    return report.passes() ? 0 : 1;
  }
}
