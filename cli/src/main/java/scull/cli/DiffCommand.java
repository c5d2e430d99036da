package scull.cli;

import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;
import scull.ir.diagnostic.Diagnostics;
import scull.report.diff.Diff;
import scull.report.diff.DiffReport;

@Command(
    name = "diff",
    description = "Shows the ops, attributes and variables that differ. Exits with 1 if any do.")
final class DiffCommand extends Subcommand implements Callable<Integer> {
  @Parameters(
      index = "0",
      paramLabel = "A",
      description = "A program in any format, a model folder or a job folder.")
  private Path before;

  @Parameters(index = "1", paramLabel = "B", description = "Another.")
  private Path after;

  @Mixin private JsonOption json;

  @Override
  public Integer call() {
    Diagnostics diagnostics = new Diagnostics();
    Diff diff = Diff.of(before, after, diagnostics);
    tell(diagnostics.all());
    print(json.isSet() ? DiffReport.json(diff) : DiffReport.text(diff));
    return diff.isEmpty() ? 0 : 1;
  }
}
