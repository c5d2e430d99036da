package scull.cli;

import java.nio.file.Path;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import scull.ir.Program;
import scull.ir.analysis.Admission;
import scull.ir.diagnostic.Diagnostics;
import scull.job.input.UserProgram;
import scull.serialization.program.ProgramFiles;

@Command(name = "convert", description = "Writes a program in another format, without loss.")
final class ConvertCommand extends Subcommand implements Runnable {
  @Parameters(paramLabel = "IN", description = "A program in any format, gzipped or not.")
  private Path input;

  @Option(
      names = {"-o", "--output"},
      required = true,
      paramLabel = "OUT",
      description =
          "The file to write: .pb (binary), .pbtxt (protobuf text) or .scull (Scull's text form),"
              + " with .gz to compress it.")
  private Path output;

  @Override
  public void run() {
    Diagnostics diagnostics = new Diagnostics();
    Program program = UserProgram.read(input, diagnostics).program();
    Admission.warnOfDamage(program, input.toString(), diagnostics);
    ProgramFiles.write(program, output);
    tell(diagnostics.all());
  }
}
