package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import scull.ir.testing.ClickModel;
import scull.serialization.program.ProgramFiles;

/** The stated sizes, in a JVM of their own, whose heap and stack are known. */
class LargeProgramsTest {
  @TempDir Path folder;

  @Test
  void aChainOf100000OpsWithItsGradientsFitsInOneGibibyte() throws Exception {
    ClickModel model = new ClickModel(1, 1, 1, 100_000, 0);
    assertThat(model.main().root().ops().size()).isGreaterThan(200_000);
    ProgramFiles.write(model.main(), folder.resolve("main.pb"));
    ProgramFiles.write(model.startup(), folder.resolve("startup.pb"));
    Path log = folder.resolve("log");

    Process process =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xms1g",
                "-Xmx1g",
                "-Xss256k",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-cp",
                System.getProperty("java.class.path"),
                Main.class.getName(),
                "transpile",
                folder.toString(),
                "-o",
                folder.resolve("job").toString())
            .redirectErrorStream(true)
            .redirectOutput(log.toFile())
            .start();

    int status = process.waitFor();
    assertThat(status).as(Files.readString(log)).isZero();
    assertThat(Files.readString(log)).contains("1 pull, 1 push and 1 send");
  }
}
