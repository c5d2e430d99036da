package scull.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static scull.cli.Outcome.scull;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.common.base.Splitter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import scull.ir.testing.Fixtures;
import scull.ir.text.TextForm;
import scull.serialization.program.ProgramFiles;

/** Makes the jobs that the tests of explain and diff report on. */
record ReportedJobs(Path folder) {
  static final Path CTR = Fixtures.project("testdata/ctr");

  /**
   * @param flags separated by spaces
   */
  Path transpile(Path model, String yaml, String flags) throws IOException {
    Path place = Files.createTempDirectory(folder, "job");
    Path config = Files.writeString(place.resolve("job.yaml"), "version: 1\n" + yaml);
    List<Object> args =
        new ArrayList<>(
            List.of("transpile", model, "-o", place.resolve("job"), "--config", config));
    args.addAll(Splitter.on(' ').omitEmptyStrings().splitToList(flags));
    scull(args.toArray()).assertDone();
    return place.resolve("job");
  }

  /** The testdata model, after an edit of its programs' text. */
  Path edited(UnaryOperator<String> edit) throws IOException {
    Path model = Files.createTempDirectory(folder, "model");
    for (String name : List.of("main", "startup")) {
      Files.writeString(
          model.resolve(name + ".scull"),
          edit.apply(TextForm.print(ProgramFiles.read(CTR.resolve(name + ".pb")))));
    }
    Files.copy(CTR.resolve("model.json"), model.resolve("model.json"));
    return model;
  }

  static JsonNode json(Outcome outcome) throws IOException {
    return new ObjectMapper().readTree(outcome.out());
  }

  static void replace(Path file, String old, String replacement) throws IOException {
    assertThat(file).content().contains(old);
    Files.writeString(file, Files.readString(file).replace(old, replacement));
  }
}
