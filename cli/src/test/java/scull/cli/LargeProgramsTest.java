package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.List;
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
    List<Object> command = List.of("transpile", folder, "-o", folder.resolve("job"));
    Outcome outcome = OwnJvm.run(List.of(command), folder, "-Xms1g", "-Xmx1g", "-Xss256k").get(0);
    outcome.assertDone();
    assertThat(outcome.out()).contains("1 pull, 1 push and 1 send");
  }
}
