package scull.job;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableList;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import scull.ir.Program;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.UsageException;
import scull.job.json.Json;
import scull.job.runtime.GivenValues;
import scull.plan.model.Source;
import scull.plan.model.StartingTensors;
import scull.serialization.program.ProgramFiles;

/** Reads training programs from where users keep them. */
public final class Sources {
  static final DiagnosticType NO_MODEL =
      DiagnosticType.error(
          "not-a-model",
          "%s %s",
          "name a folder that holds main.pb and startup.pb, or give --main and --startup");

  static final DiagnosticType BAD_FEEDS =
      DiagnosticType.error(
          "model-feeds",
          "\"feeds\" in %s is not a list of names",
          "write it as in \"feeds\": [\"label\", \"user\"], in the order of the data's slots");

  private static final String DESCRIPTION = "model.json";

  private Sources() {}

  /**
   * A model folder, or the prefix of what Paddle saved for inference.
   *
   * @param notes receives what the saved files leave open
   */
  public static Source read(Path model, Diagnostics notes) {
    return SavedForward.find(model).map(saved -> saved.read(notes)).orElseGet(() -> read(model));
  }

  /** A folder with a main and a startup program in any format, and perhaps a model.json. */
  public static Source read(Path folder) {
    if (!Files.isDirectory(folder)) {
      if (Files.exists(folder)) {
        // Whatever is wrong with the file itself says more than that it is no folder.
        ProgramFiles.read(folder);
      }
      throw new UsageException(
          NO_MODEL.with(
              folder,
              Files.exists(folder) ? "is one program, and a model is two" : "does not exist"));
    }
    return read(require(folder, "main"), require(folder, "startup"), Optional.of(folder));
  }

  /**
   * @param folder where model.json may be
   */
  public static Source read(Path main, Path startup, Optional<Path> folder) {
    return described(ProgramFiles.read(main), ProgramFiles.read(startup), folder);
  }

  /** A model folder, or a lone program, which then has an empty startup program. */
  public static Source readLoosely(Path fileOrFolder) {
    return Files.isDirectory(fileOrFolder)
        ? read(fileOrFolder)
        : Source.of(ProgramFiles.read(fileOrFolder), Program.empty());
  }

  /** The file of a model folder's {@code main} or {@code startup} program. */
  public static Path require(Path folder, String program) {
    return ProgramFiles.find(folder, program)
        .orElseThrow(() -> new UsageException(NO_MODEL.with(folder, "has no " + program + ".pb")));
  }

  private static Source described(Program main, Program startup, Optional<Path> folder) {
    Map<String, Object> facts =
        folder
            .map(found -> found.resolve(DESCRIPTION))
            .filter(Files::exists)
            .map(Json::read)
            .orElse(Map.of());
    return new Source(
        folder
            .map(found -> found.toAbsolutePath().normalize().getFileName())
            .map(Path::toString)
            .orElse("main"),
        main,
        startup,
        Json.strings(facts.get("loss")).stream().findFirst(),
        feeds(facts.get("feeds"), folder),
        Stream.of("fetches", "predictions", "prediction")
            .flatMap(key -> Json.strings(facts.get(key)).stream())
            .collect(toImmutableList()),
        Json.strings(facts.get("lr_scheduler")).stream().findFirst(),
        folder.map(GivenValues::read).orElse(StartingTensors.NONE));
  }

  private static ImmutableList<String> feeds(@Nullable Object stated, Optional<Path> folder) {
    if (stated instanceof String names) {
      return ImmutableList.copyOf(Splitter.on(',').trimResults().omitEmptyStrings().split(names));
    }
    ImmutableList<String> names = Json.strings(stated);
    if (stated != null && !names.equals(stated)) {
      throw new UsageException(BAD_FEEDS.with(folder.orElseThrow().resolve(DESCRIPTION)));
    }
    return names;
  }
}
