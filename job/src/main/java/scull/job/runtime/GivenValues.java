package scull.job.runtime;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.io.ByteSource;
import com.google.common.io.MoreFiles;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.job.json.Json;
import scull.plan.model.Source;
import scull.plan.model.StartingTensors;

/**
 * The starting values that a model brings along. They lie in the folder {@code values} beside its
 * programs: a list of names, and a tensor file for each position in it. A job's input has a copy.
 */
public final class GivenValues {
  static final DiagnosticType DAMAGED =
      DiagnosticType.error(
          "model-values",
          "%s",
          "save the model again, or remove its folder \"values\" to start from the initializers");

  private static final String FOLDER = "values";
  private static final String NAMES = "names.json";

  private GivenValues() {}

  /** Empty if the model brings none. */
  public static StartingTensors read(Path model) {
    Path listing = model.resolve(FOLDER).resolve(NAMES);
    if (!Files.exists(listing)) {
      return StartingTensors.NONE;
    }
    Object listed = Json.read(listing).get("names");
    ImmutableList<String> names = Json.strings(listed);
    if (!names.equals(listed) || names.stream().distinct().count() < names.size()) {
      throw new UsageException(DAMAGED.with(listing + " has no list of distinct names"));
    }
    ImmutableMap.Builder<String, ByteSource> values = ImmutableMap.builder();
    for (int index = 0; index < names.size(); index++) {
      Path file = listing.resolveSibling(Integer.toString(index));
      if (!Files.isRegularFile(file)) {
        throw new UsageException(
            DAMAGED.with(file + ", the value of \"" + names.get(index) + "\", is missing"));
      }
      values.put(names.get(index), MoreFiles.asByteSource(file));
    }
    return new StartingTensors(values.buildOrThrow(), Optional.of(MoreFiles.asByteSource(listing)));
  }

  /** The failure for a file that does not hold the variable as it is declared. */
  public static UsageException damaged(String name) {
    return new UsageException(DAMAGED.with("the starting value of \"" + name + "\" is damaged"));
  }

  /** Whether this path in a job is that of such a file. */
  public static boolean holds(String path) {
    return path.contains("/" + FOLDER + "/");
  }

  /** The files to copy, by their path in the job. They may be larger than memory. */
  public static Map<String, ByteSource> copies(Source source, String input) {
    List<ByteSource> files = source.values().files().values().asList();
    if (files.isEmpty()) {
      return Map.of();
    }
    String folder = input + "/" + FOLDER + "/";
    ImmutableMap.Builder<String, ByteSource> copies = ImmutableMap.builder();
    Object listing = Json.object("names", source.values().names().asList());
    copies.put(
        folder + NAMES,
        source
            .values()
            .listing()
            .orElseGet(() -> ByteSource.wrap(Json.encode(listing).toByteArray())));
    for (int index = 0; index < files.size(); index++) {
      copies.put(folder + index, files.get(index));
    }
    return copies.buildOrThrow();
  }
}
