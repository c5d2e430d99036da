package scull.job;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.Iterables;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import scull.ir.Program;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.diagnostic.UsageException;
import scull.job.input.UserProgram;
import scull.job.json.Json;
import scull.job.runtime.GivenValues;
import scull.pir.Imported;
import scull.plan.model.Source;
import scull.plan.model.StartingTensors;

/** Reads training programs from where users keep them. */
public final class Sources {
  static final DiagnosticType NO_MODEL =
      DiagnosticType.error(
          "not-a-model",
          "%s %s",
          "name a folder that holds main.pb and startup.pb, or main.json and startup.json; or give --main and --startup");

  static final DiagnosticType BAD_FEEDS =
      DiagnosticType.error(
          "model-feeds",
          "\"feeds\" in %s is not a list of names",
          "write it as in \"feeds\": [\"label\", \"user\"], in the order of the data's slots");

  static final DiagnosticType PIR_UNREAD =
      DiagnosticType.warning(
          "pir-unread",
          "%s is not read, since %s lies beside it",
          "remove the programs that are out of date");

  private static final String DESCRIPTION = "model.json";

  private Sources() {}

  /**
   * A model folder, or the prefix of what Paddle saved for inference.
   *
   * @param notes receives what the saved files leave open
   */
  public static Source read(Path model, Diagnostics notes) {
    return SavedForward.find(model)
        .map(saved -> saved.read(notes))
        .orElseGet(() -> readFolder(model, notes));
  }

  /** A folder with a main and a startup program in any format, and perhaps a model.json. */
  public static Source read(Path folder) {
    return readFolder(folder, new Diagnostics());
  }

  private static Source readFolder(Path folder, Diagnostics notes) {
    if (!Files.isDirectory(folder)) {
      if (Files.exists(folder)) {
        // Whatever is wrong with the file itself says more than that it is no folder.
        UserProgram.read(folder, notes);
      }
      throw new UsageException(
          NO_MODEL.with(
              folder,
              Files.exists(folder) ? "is one program, and a model is two" : "does not exist"));
    }
    Path pir = folder.resolve("main" + UserProgram.PIR_SUFFIX);
    if (Files.exists(pir) && !require(folder, "main").equals(pir)) {
      notes.report(PIR_UNREAD.with(pir, require(folder, "main")));
    }
    return read(require(folder, "main"), require(folder, "startup"), Optional.of(folder), notes);
  }

  /**
   * @param folder where model.json may be
   */
  public static Source read(Path main, Path startup, Optional<Path> folder, Diagnostics notes) {
    UserProgram step;
    try {
      step = UserProgram.read(main, notes);
    } catch (UsageException unreadable) {
      throw unreadable;
    } catch (ScullException refused) {
      throw withRefusalsOf(startup, refused);
    }
    return described(step, UserProgram.read(startup, notes).bare(), folder);
  }

  /** The same, for a caller that has no use for the warnings of an import. */
  public static Source read(Path main, Path startup, Optional<Path> folder) {
    return read(main, startup, folder, new Diagnostics());
  }

  /** So that the user learns at once of all that cannot be imported. */
  private static ScullException withRefusalsOf(Path startup, ScullException first) {
    try {
      UserProgram.read(startup, new Diagnostics());
      return first;
    } catch (ScullException second) {
      return new ScullException(
          ImmutableList.copyOf(Iterables.concat(first.diagnostics(), second.diagnostics())));
    }
  }

  /** A model folder, or a lone program, which then has an empty startup program. */
  public static Source readLoosely(Path fileOrFolder) {
    return Files.isDirectory(fileOrFolder)
        ? read(fileOrFolder)
        : Source.of(UserProgram.read(fileOrFolder, new Diagnostics()).program(), Program.empty());
  }

  /** The file of a model folder's {@code main} or {@code startup} program. */
  public static Path require(Path folder, String program) {
    return UserProgram.find(folder, program)
        .orElseThrow(
            () ->
                new UsageException(
                    NO_MODEL.with(folder, "has no " + program + ".pb or " + program + ".json")));
  }

  private static Source described(UserProgram main, Program startup, Optional<Path> folder) {
    Map<String, Object> facts =
        folder
            .map(found -> found.resolve(DESCRIPTION))
            .filter(Files::exists)
            .map(Json::read)
            .orElse(Map.of());
    ImmutableList<String> results = main.results();
    ImmutableList<String> fetches =
        Stream.of("fetches", "predictions", "prediction")
            .flatMap(key -> Json.strings(facts.get(key)).stream())
            .collect(toImmutableList());
    return new Source(
        folder
            .map(found -> found.toAbsolutePath().normalize().getFileName())
            .map(Path::toString)
            .orElse("main"),
        main.bare(),
        startup,
        Json.strings(facts.get("loss")).stream()
            .findFirst()
            .or(() -> results.stream().findFirst().filter(only -> results.size() == 1)),
        facts.containsKey("feeds")
            ? feeds(facts.get("feeds"), folder)
            : main.pir().map(Imported::feeds).orElse(ImmutableList.of()),
        fetches.isEmpty() ? results : fetches,
        Json.strings(facts.get("lr_scheduler")).stream()
            .findFirst()
            .or(() -> main.pir().filter(Imported::hasScheduler).map(found -> "LRScheduler")),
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
