package scull.plan.yaml;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.util.regex.Pattern;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scull.ir.testing.Fixtures;
import scull.plan.spec.JobSpec;

class ManualTest {
  private static final Pattern EXAMPLE = Pattern.compile("(?s)```yaml\n(.*?)```");

  @ParameterizedTest
  @ValueSource(strings = {"docs/job-yaml.md", "docs/heter.md", "docs/classic.md"})
  void everyExampleReads(String page) throws IOException {
    assertThat(
            EXAMPLE
                .matcher(Files.readString(Fixtures.project(page)))
                .results()
                .map(example -> JobYaml.parse(example.group(1), page).build()))
        .isNotEmpty()
        .doesNotContain(JobSpec.builder().build());
  }
}
