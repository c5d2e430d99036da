package scull.cli;

import java.nio.file.Path;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;
import scull.ir.diagnostic.Diagnostics;
import scull.job.serve.CheckpointFacts;
import scull.report.inspect.CheckpointSummary;
import scull.report.inspect.Inspection;
import scull.report.inspect.InspectionJson;
import scull.report.inspect.InspectionText;

@Command(
    name = "inspect",
    description = "Lists a program's ops, parameters, tables and feeds, or a checkpoint's weights.")
final class InspectCommand extends Subcommand implements Runnable {
  @Parameters(
      paramLabel = "PROGRAM",
      description = "A program in any format, a model folder, or a checkpoint.")
  private Path program;

  @Mixin private JsonOption json;

  @Override
  public void run() {
    if (CheckpointFacts.isCheckpoint(program)) {
      CheckpointSummary summary = new CheckpointSummary(CheckpointFacts.of(program));
      print(json.isSet() ? summary.json() : summary.text());
      return;
    }
    Diagnostics diagnostics = new Diagnostics();
    Inspection inspection = Inspection.of(program, diagnostics);
    tell(diagnostics.all());
    print(json.isSet() ? InspectionJson.render(inspection) : InspectionText.render(inspection));
  }
}
