package scull.cli;

import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;
import scull.ir.diagnostic.Diagnostics;
import scull.report.diff.Diff;
import scull.report.diff.DiffReport;

@Command(
    name = "diff",
    description = "Shows the ops, attributes and variables that differ. Exits with 1 if any do.")
final class DiffCommand implements Callable<Integer> {
  @Spec private CommandSpec spec;

  @Parameters(
      index = "0",
      paramLabel = "A",
      description = "A program in any format, a model folder or a job folder.")
  private Path before;

  @Parameters(index = "1", paramLabel = "B", description = "Another.")
  private Path after;

  @Option(names = "--json", description = "Print JSON.")
  private boolean json;

  @Override
  public Integer call() {
    Diagnostics diagnostics = new Diagnostics();
    Diff diff = Diff.of(before, after, diagnostics);
    diagnostics.all().forEach(found -> spec.commandLine().getErr().println(found.render()));
    spec.commandLine().getOut().print(json ? DiffReport.json(diff) : DiffReport.text(diff));
    return diff.isEmpty() ? 0 : 1;
  }
}
