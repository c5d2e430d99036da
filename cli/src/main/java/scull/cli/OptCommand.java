package scull.cli;

import java.nio.file.Path;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.text.TextForm;
import scull.job.Sources;
import scull.job.Transpiler;
import scull.job.tables.TrainerPasses;
import scull.passes.Role;
import scull.report.job.PassLog;
import scull.serialization.program.ProgramFiles;

@Command(
    name = "opt",
    description = "Runs named passes on a program, and checks it after each.",
    sortOptions = false)
final class OptCommand extends Subcommand implements Runnable {
  /** For the help text. */
  static final class PassNames implements Iterable<String> {
    @Override
    public Iterator<String> iterator() {
      return TrainerPasses.names().iterator();
    }
  }

  @Parameters(paramLabel = "IN", description = "A main program in any format, or a model folder.")
  private Path input;

  @Option(
      names = "--passes",
      required = true,
      split = ",",
      paramLabel = "PASS",
      completionCandidates = PassNames.class,
      description = "In order, from: ${COMPLETION-CANDIDATES}.")
  private List<String> passes;

  @Option(
      names = {"-o", "--output"},
      paramLabel = "OUT",
      description =
          "Where the main program goes. Default: standard output, as text. Stages go to files such as OUT.stage-0.pb.")
  private @Nullable Path output;

  @Option(
      names = "--startup-output",
      paramLabel = "FILE",
      description = "Where the startup program goes.")
  private @Nullable Path startupOutput;

  @Option(
      names = "--print-after",
      split = ",",
      paramLabel = "PASS",
      description = "Print the program to standard error after these passes.")
  private List<String> printAfter = List.of();

  @Option(names = "--print-after-all", description = "Print it after every pass.")
  private boolean printAfterAll;

  @Option(names = "--timing", description = "Print the time that each pass takes.")
  private boolean timing;

  @Mixin private SpecOptions options;

  @Override
  public void run() {
    TrainerPasses.requireKnown(printAfter);
    Diagnostics diagnostics = new Diagnostics();
    List<Role> roles =
        Transpiler.optimize(
            Sources.readLoosely(input),
            options.spec(),
            passes,
            diagnostics,
            new PassLog(err(), pass -> printAfterAll || printAfter.contains(pass), timing));
    tell(diagnostics.all());
    for (Role role : roles) {
      String stage = roles.size() > 1 ? role.name() : "";
      if (output == null) {
        print((stage.isEmpty() ? "" : "# " + stage + "\n") + TextForm.print(role.main()));
      } else {
        ProgramFiles.write(role.main(), ofStage(output, stage));
      }
      if (startupOutput != null) {
        ProgramFiles.write(role.startup(), ofStage(startupOutput, stage));
      }
    }
  }

  /** For {@code out.pb}, such as {@code out.stage-0.pb}. */
  private static Path ofStage(Path file, String stage) {
    return stage.isEmpty()
        ? file
        : file.resolveSibling(
            String.valueOf(file.getFileName())
                .replaceFirst("(\\.[^.]+(\\.gz)?)?$", "." + stage + "$0"));
  }
}
