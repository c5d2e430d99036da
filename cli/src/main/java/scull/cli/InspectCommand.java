package scull.cli;

import java.nio.file.Path;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;
import scull.ir.diagnostic.Diagnostics;
import scull.report.inspect.Inspection;
import scull.report.inspect.InspectionJson;
import scull.report.inspect.InspectionText;

@Command(
    name = "inspect",
    description = "Lists a program's ops, parameters, tables, feeds and devices.")
final class InspectCommand implements Runnable {
  @Spec private CommandSpec spec;

  @Parameters(paramLabel = "PROGRAM", description = "A program in any format, or a model folder.")
  private Path program;

  @Option(names = "--json", description = "Print JSON.")
  private boolean json;

  @Override
  public void run() {
    Diagnostics diagnostics = new Diagnostics();
    Inspection inspection = Inspection.of(program, diagnostics);
    diagnostics.all().forEach(found -> spec.commandLine().getErr().println(found.render()));
    spec.commandLine()
        .getOut()
        .print(json ? InspectionJson.render(inspection) : InspectionText.render(inspection));
  }
}
