package scull.job.serve;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import scull.job.Sources;
import scull.job.input.UserProgram;
import scull.plan.model.Source;

/** Finds the program of a model in any of the layouts that Paddle saves. */
public final class SavedModels {
  static final String LEGACY_PROGRAM = "__model__";
  static final String PROGRAM_SUFFIX = ".pdmodel";

  private SavedModels() {}

  /**
   * A model folder, a lone program, an inference model's prefix, or a folder with a {@code
   * __model__}.
   */
  public static Source read(Path model) {
    if (Files.isRegularFile(model.resolve(LEGACY_PROGRAM))) {
      return Sources.readLoosely(model.resolve(LEGACY_PROGRAM));
    }
    return Sources.readLoosely(
        Stream.of("", PROGRAM_SUFFIX, UserProgram.PIR_SUFFIX)
            .map(suffix -> Path.of(model + suffix))
            .filter(Files::exists)
            .findFirst()
            .orElse(model));
  }
}
