package scull.cli;

import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;
import scull.job.check.Checker;
import scull.report.check.CheckSummary;
import scull.verify.step.Report;

@Command(
    name = "check",
    description = "Checks that a job's roles fit together, and that they train as its input does.")
final class CheckCommand implements Callable<Integer> {
  @Spec private CommandSpec command;

  @Parameters(paramLabel = "PROGRAM|JOB", description = "A job folder, or a program in any format.")
  private Path subject;

  @Option(
      names = "--against",
      paramLabel = "INPUT",
      description = "The program or model folder that PROGRAM was made from.")
  private @Nullable Path input;

  @Option(names = "--json", description = "Print JSON.")
  private boolean json;

  @Override
  public Integer call() {
    boolean isJob = Checker.isJob(subject);
    if (isJob && input != null) {
      throw new ParameterException(
          command.commandLine(),
          "a job holds its own input, so --against is only for a lone program");
    }
    Report report =
        isJob ? Checker.job(subject) : Checker.program(subject, Optional.ofNullable(input));
    report.diagnostics().forEach(found -> command.commandLine().getErr().println(found.render()));
    CheckSummary summary = new CheckSummary(report, isJob);
    command.commandLine().getOut().print(json ? summary.json() : summary.text());
    return report.passes() ? 0 : 1;
  }
}
