package scull.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.ImmutableMap;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.OutputStreamWriter;
import java.io.PrintWriter;
import java.util.List;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.IVersionProvider;
import picocli.CommandLine.Option;
import picocli.CommandLine.ScopeType;
import scull.ir.diagnostic.UsageException;
import scull.job.manifest.Release;

/** The {@code scull} command. Subcommands inherit its help, version and debug options. */
@Command(
    name = "scull",
    description = "Rewrites PaddlePaddle programs for parameter-server training.",
    mixinStandardHelpOptions = true,
    versionProvider = Main.Version.class,
    scope = ScopeType.INHERIT,
    synopsisSubcommandLabel = "COMMAND")
public final class Main {
  private static final ImmutableMap<String, Class<?>> COMMANDS =
      ImmutableMap.<String, Class<?>>builder()
          .put("transpile", TranspileCommand.class)
          .put("run", RunCommand.class)
          .put("submit", SubmitCommand.class)
          .put("eval", EvalCommand.class)
          .put("predict", PredictCommand.class)
          .put("export", ExportCommand.class)
          .put("infer", InferCommand.class)
          .put("check", CheckCommand.class)
          .put("explain", ExplainCommand.class)
          .put("mend", MendCommand.class)
          .put("diff", DiffCommand.class)
          .put("inspect", InspectCommand.class)
          .put("convert", ConvertCommand.class)
          .put("opt", OptCommand.class)
          .buildOrThrow();

  @Option(
      names = "--debug",
      scope = ScopeType.INHERIT,
      fallbackValue = "true",
      arity = "0",
      description = "Show the stack trace of a failure.")
  private boolean debug;

  private Main() {}

  public static void main(String[] args) {
    // Picocli would otherwise load java.sql, java.time and Groovy for types that no option has.
    System.setProperty("picocli.converters.excludes", "java.sql.*,java.time.*");
    System.setProperty("picocli.disable.closures", "true");
    CommandLine commandLine =
        args.length > 0 && args[0].equals("transpile")
            ? Preload.during(() -> commandLine(args))
            : commandLine(args);
    PrintWriter err = utf8(FileDescriptor.err);
    try {
      Names.requireIntact(List.of(args));
    } catch (UsageException e) {
      System.exit(new Failures(err).report(e, false));
    }
    System.exit(run(commandLine, args, utf8(FileDescriptor.out), err));
  }

  /** Runs one command line, and gives its exit status. */
  public static int run(String[] args, PrintWriter out, PrintWriter err) {
    return run(commandLine(args), args, out, err);
  }

  /** Describing a command takes long, so one that the arguments name stands alone. */
  static CommandLine commandLine(String... args) {
    CommandLine commandLine = new CommandLine(new Main());
    boolean named = args.length > 0 && COMMANDS.containsKey(args[0]);
    COMMANDS.forEach(
        (name, type) -> {
          if (!named || name.equals(args[0])) {
            commandLine.addSubcommand(type);
          }
        });
    return commandLine;
  }

  static int run(CommandLine commandLine, String[] args, PrintWriter out, PrintWriter err) {
    Main main = commandLine.getCommand();
    Failures failures = new Failures(err);
    commandLine
        .setOut(out)
        .setErr(err)
        // Paddle's variable names, such as @LR_DECAY_COUNTER@, are not argument files.
        .setExpandAtFiles(false)
        .setParameterExceptionHandler((e, given) -> failures.wrongUsage(e))
        .setExecutionExceptionHandler((e, command, parsed) -> failures.report(e, main.debug));
    int status;
    try {
      status = commandLine.execute(args);
    } catch (Error e) {
      status = failures.report(e, main.debug);
    }
    if (out.checkError() && status == 0) {
      status = failures.lostOutput();
    }
    err.flush();
    return status;
  }

  private static PrintWriter utf8(FileDescriptor stream) {
    return new PrintWriter(new OutputStreamWriter(new FileOutputStream(stream), UTF_8), true);
  }

  static final class Version implements IVersionProvider {
    @Override
    public String[] getVersion() {
      return new String[] {Release.NAME};
    }
  }
}
