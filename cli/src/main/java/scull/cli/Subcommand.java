package scull.cli;

import java.io.PrintWriter;
import java.util.List;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;
import scull.ir.diagnostic.Diagnostic;

/** What every command does with the terminal: results go out, and diagnostics to standard error. */
abstract class Subcommand {
  @Spec private CommandSpec spec;

  final CommandSpec spec() {
    return spec;
  }

  final PrintWriter err() {
    return spec.commandLine().getErr();
  }

  final void print(String result) {
    PrintWriter out = spec.commandLine().getOut();
    out.print(result);
    out.flush();
  }

  final void tell(List<Diagnostic> diagnostics) {
    diagnostics.forEach(found -> err().println(found.render()));
  }

  final ParameterException wrongUsage(String problem) {
    return new ParameterException(spec.commandLine(), problem);
  }
}
