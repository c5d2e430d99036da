package scull.cli.fuzz;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import scull.ir.diagnostic.Diagnostics;
import scull.job.Transpiler;
import scull.job.serve.Export;
import scull.plan.spec.JobSpec;

/** Replays the inputs that fuzzing starts from, and every one that once broke Scull. */
final class KeptInputsTest {
  @TempDir static Path folder;
  private static Bench bench;

  @BeforeAll
  static void setUp() throws IOException {
    bench = new Bench(folder);
  }

  static List<Arguments> inputs() throws IOException {
    List<Arguments> inputs = new ArrayList<>();
    for (Target target : Target.values()) {
      try (Stream<Path> files = Files.list(target.folder())) {
        files
            .sorted()
            .forEach(file -> inputs.add(Arguments.of(target, file.getFileName().toString())));
      }
    }
    return inputs;
  }

  @ParameterizedTest
  @MethodSource("inputs")
  void endsInAResultOrADiagnostic(Target target, String name) throws IOException {
    byte[] input = Files.readAllBytes(target.folder().resolve(name));
    assertThatCode(() -> target.run(input, bench)).doesNotThrowAnyException();
  }

  /** Otherwise every input would end at the same refusal, and the fuzzer would see nothing. */
  @Test
  void whatTheEditsStartFromIsSound() {
    for (String job : Bench.JOBS) {
      Export.Request request =
          new Export.Request(
              bench.job(job),
              bench.checkpoint(),
              List.of(Bench.fetch()),
              Export.Lookups.FEEDS,
              Optional.empty());
      assertThat(Export.plan(request, new Diagnostics()).program().allOps()).isNotEmpty();
    }
    for (String model : Models.NAMES) {
      assertThat(
              Transpiler.transpile(
                      List.of(Models.named(model)), JobSpec.builder().build(), new Diagnostics())
                  .roles())
          .hasSize(1);
    }
  }
}
