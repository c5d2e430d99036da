package scull.job;

import com.google.common.base.Strings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.stream.Stream;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.serialization.files.FailureReason;

/** Starts the Python launcher, which runs a job on Paddle. */
public final class Launcher {
  static final DiagnosticType MISSING =
      DiagnosticType.error(
          "launcher-missing",
          "cannot start the launcher: %s",
          "start Scull with its ./scull script, with python3 on the PATH or SCULL_PYTHON set");

  static final DiagnosticType NO_SCRATCH =
      DiagnosticType.error(
          "no-scratch",
          "cannot make a temporary folder: %s",
          "name a writable one with SCULL_JAVA_OPTS=-Djava.io.tmpdir=DIR");

  private static final String FOLDER_PROPERTY = "scull.launcher";
  private static final long SECONDS_TO_STOP = 10;

  private Launcher() {}

  /** Runs {@code python -m scull} on this process's own streams, and gives its exit status. */
  public static int run(List<String> arguments) {
    String folder = System.getProperty(FOLDER_PROPERTY);
    if (folder == null) {
      throw new UsageException(
          MISSING.with("the property " + FOLDER_PROPERTY + " does not name its folder"));
    }
    // Run as a script, since -m would put the user's working folder ahead of the package.
    List<String> command =
        new ArrayList<>(List.of(python(), Path.of(folder, "launch.py").toString()));
    command.addAll(arguments);
    try {
      ProcessBuilder builder = new ProcessBuilder(command).inheritIO();
      restoreLocale(builder.environment());
      Process launcher = builder.start();
      Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(launcher)));
      Runnable restore = Signals.forwardTo(launcher);
      try {
        return launcher.onExit().join().exitValue();
      } finally {
        restore.run();
      }
    } catch (IOException e) {
      throw new UsageException(MISSING.with(FailureReason.of(e)));
    }
  }

  /**
   * Runs it with the arguments that {@code prepare} gives, after that has filled a temporary
   * folder.
   */
  public static int runInFolder(Function<Path, List<String>> prepare) {
    List<String> arguments;
    try {
      Path folder = Files.createTempDirectory("scull-");
      // On exit, so that an interrupted command leaves nothing either.
      folder.toFile().deleteOnExit();
      arguments = prepare.apply(folder);
      try (Stream<Path> files = Files.list(folder)) {
        files.forEach(file -> file.toFile().deleteOnExit());
      }
    } catch (IOException e) {
      throw new UsageException(NO_SCRATCH.with(FailureReason.of(e)));
    }
    return run(arguments);
  }

  /** The start script sets LC_ALL for Java alone. A pipe command must see the user's. */
  private static void restoreLocale(Map<String, String> environment) {
    String own = environment.remove("SCULL_USER_LC_ALL");
    if (own == null) {
      return;
    }
    if (own.isEmpty()) {
      environment.remove("LC_ALL");
    } else {
      environment.put("LC_ALL", own);
    }
  }

  /** The user's choice, or else the Python into which Scull's wheel was installed. */
  private static String python() {
    return Stream.of("SCULL_PYTHON", "SCULL_LAUNCHER_PYTHON")
        .map(variable -> Strings.nullToEmpty(System.getenv(variable)))
        .filter(python -> !python.isEmpty())
        .findFirst()
        .orElse("python3");
  }

  /** The prompt must not come back while the launcher is still ending the job's processes. */
  private static void stop(Process launcher) {
    // Not SIGTERM, which would have it save first.
    Signals.send("INT", launcher);
    try {
      launcher.waitFor(SECONDS_TO_STOP, TimeUnit.SECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
