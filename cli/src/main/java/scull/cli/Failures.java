package scull.cli;

import java.io.PrintWriter;
import picocli.CommandLine;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.UnmatchedArgumentException;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;
import scull.ir.diagnostic.UsageException;
import scull.ir.diagnostic.Wording;

/** Says why a command failed. Each method gives the exit status. */
final class Failures {
  private static final int FAULT = 1;
  private static final int USAGE = 2;

  private static final DiagnosticType WRONG_USAGE =
      DiagnosticType.error("usage", "%s", "%2$ssee \"%3$s --help\"");

  private static final DiagnosticType LOST_OUTPUT =
      DiagnosticType.error("lost-output", "standard output was closed, or its disk is full", "");

  private static final DiagnosticType OUT_OF_MEMORY =
      DiagnosticType.error(
          "out-of-memory",
          "Java ran out of memory, of which it may use %s; allow it more, as with SCULL_JAVA_OPTS=-Xmx8g",
          "");
  private static final DiagnosticType OUT_OF_STACK =
      DiagnosticType.error(
          "out-of-stack",
          "Java ran out of stack; allow it more, as with SCULL_JAVA_OPTS=-Xss64m",
          "");

  private static final DiagnosticType INTERNAL =
      DiagnosticType.error(
          "internal", "a bug in Scull: %s; please report it, with what --debug prints", "");

  private final PrintWriter err;

  Failures(PrintWriter err) {
    this.err = err;
  }

  int wrongUsage(ParameterException failure) {
    CommandLine command = failure.getCommandLine();
    String guess =
        failure instanceof UnmatchedArgumentException e && !e.getSuggestions().isEmpty()
            ? "did you mean \"" + e.getSuggestions().get(0) + "\"? Otherwise "
            : "";
    String problem = String.valueOf(failure.getMessage()).replaceFirst("^Error: ", "");
    err.println(
        WRONG_USAGE.with(problem, guess, command.getCommandSpec().qualifiedName()).render());
    if (command.getParent() == null && command.getParseResult().originalArgs().isEmpty()) {
      command.usage(err);
    }
    return USAGE;
  }

  int report(Throwable failure, boolean debug) {
    if (failure instanceof ScullException e) {
      e.diagnostics().forEach(diagnostic -> err.println(diagnostic.render()));
    } else if (failure instanceof OutOfMemoryError) {
      err.println(OUT_OF_MEMORY.with(Wording.bytes(Runtime.getRuntime().maxMemory())).render());
    } else if (failure instanceof StackOverflowError) {
      err.println(OUT_OF_STACK.with().render());
    } else {
      err.println(INTERNAL.with(failure.toString().lines().findFirst().orElse("")).render());
    }
    if (debug) {
      failure.printStackTrace(err);
    }
    return failure instanceof UsageException ? USAGE : FAULT;
  }

  int lostOutput() {
    err.println(LOST_OUTPUT.with().render());
    return USAGE;
  }
}
