package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine;
import picocli.CommandLine.Model.CommandSpec;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;

final class MainTest {
  private static final String STACK_FRAME = "\tat ";

  @TempDir Path folder;

  @Test
  void findsEachCommandWhenItAloneIsDescribed() {
    for (String command : Main.commandLine().getSubcommands().keySet()) {
      assertThat(Main.commandLine(command).getSubcommands()).containsOnlyKeys(command);
      assertThat(run(Main.commandLine(command), command, "--help"))
          .isEqualTo(run(Main.commandLine(), command, "--help"));
    }
  }

  @Test
  void convertsAndInspects() throws IOException {
    Path text = Files.writeString(folder.resolve("a.scull"), "y = relu(X: x)\n");
    String binary = folder.resolve("main.pb").toString();
    assertThat(scull("convert", text.toString(), "-o", binary)).isEqualTo(new Outcome(0, "", ""));
    assertThat(scull("inspect", folder.toString()).out()).contains("relu  1");
    String json = scull("inspect", binary, "--json").out();
    assertThat(new ObjectMapper().readTree(json).at("/ops/relu").asInt()).isEqualTo(1);
  }

  @Test
  void everyCommandHasHelpAndVersion() {
    assertThat(scull("--help").out()).contains("convert", "inspect");
    for (String command : Main.commandLine().getSubcommands().keySet()) {
      assertThat(scull(command, "--help").status()).isZero();
      assertThat(scull(command, "--help").out()).contains("Usage: scull " + command, "--debug");
      assertThat(scull(command, "--version")).isEqualTo(scull("--version"));
    }
    assertThat(scull("--version").out()).startsWith("scull ");
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "inspec", "inspect", "inspect a b", "convert a", "--nope"})
  void wrongUsageExitsWith2(String line) {
    Outcome outcome = scull(line.isEmpty() ? new String[0] : line.split(" "));
    assertThat(outcome.status()).isEqualTo(2);
    assertThat(outcome.out()).isEmpty();
    assertThat(outcome.err()).startsWith("error[usage]").contains("--help");
  }

  @Test
  void anUnreadableFileExitsWith2AndWritesNothing() {
    Outcome outcome = scull("convert", "absent.pb", "-o", folder.resolve("a.pb").toString());
    assertThat(outcome.status()).isEqualTo(2);
    assertThat(outcome.err()).startsWith("error[missing-file]").doesNotContain(STACK_FRAME);
    assertThat(folder).isEmptyDirectory();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"--debug inspect absent", "inspect absent --debug", "--debug inspect --debug x"})
  void debugWorksOnEitherSideOfTheCommand(String line) {
    assertThat(scull(line.split(" ")).err()).contains(STACK_FRAME);
  }

  @Test
  void aFaultOfTheProgramExitsWith1() {
    Outcome outcome =
        failing(
            () -> {
              throw new ScullException(DiagnosticType.error("code", "what", "remedy").with());
            });
    assertThat(outcome.status()).isEqualTo(1);
    assertThat(outcome.err().lines()).containsExactly("error[code]: what", "  help: remedy");
  }

  @Test
  void anythingElseTakesOneLine() {
    Outcome bug =
        failing(
            () -> {
              throw new IllegalStateException("first\nsecond");
            });
    assertThat(bug.status()).isEqualTo(1);
    assertThat(bug.err()).hasLineCount(1).contains("error[internal]", "first", "--debug");
    Outcome memory =
        failing(
            () -> {
              throw new OutOfMemoryError();
            });
    assertThat(memory.status()).isEqualTo(1);
    assertThat(memory.err()).hasLineCount(1).contains("error[out-of-memory]", "-Xmx");
  }

  @Test
  void outputThatIsLostIsAFailure() {
    PrintWriter closed = new PrintWriter(new StringWriter());
    closed.close();
    StringWriter err = new StringWriter();
    assertThat(Main.run(new String[] {"--version"}, closed, new PrintWriter(err))).isEqualTo(2);
    assertThat(err.toString()).contains("lost-output");
  }

  private static Outcome failing(Runnable command) {
    CommandLine commandLine = Main.commandLine();
    commandLine.addSubcommand("fail", CommandSpec.wrapWithoutInspection(command));
    return run(commandLine, "fail");
  }

  private static Outcome scull(String... args) {
    return run(Main.commandLine(), args);
  }

  private static Outcome run(CommandLine commandLine, String... args) {
    StringWriter out = new StringWriter();
    StringWriter err = new StringWriter();
    int status = Main.run(commandLine, args, new PrintWriter(out), new PrintWriter(err));
    return new Outcome(status, out.toString(), err.toString());
  }

  @Test
  void handsTheLauncherOnlyTheFlagsThatAreOn() {
    CommandLine run =
        Main.commandLine()
            .parseArgs("run", "job", "--synthetic", "--shuffle=false", "--steps", "3")
            .subcommand()
            .commandSpec()
            .commandLine();
    assertThat(new LauncherCall(run.getCommand(), Path.of("job")).arguments(List.of()))
        .containsExactly("run", "--synthetic", "--steps=3", "--", "job");
  }
}
