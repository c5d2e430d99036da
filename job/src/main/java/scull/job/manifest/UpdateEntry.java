package scull.job.manifest;

import static scull.job.json.Json.object;

import com.google.common.collect.Lists;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.job.json.Fields;

/**
 * Optimizer ops that run together on classic servers.
 *
 * @param ops their types
 * @param wholeBecause why they cannot be cut by rows
 */
public record UpdateEntry(
    List<String> parameters,
    List<String> gradients,
    List<String> ops,
    Optional<String> wholeBecause,
    List<Slice> slices) {
  /**
   * One server's part.
   *
   * @param rows the first row and the one after the last; empty for the whole
   * @param receives the gradients, as trainers name them
   */
  public record Slice(int server, String suffix, Optional<List<Long>> rows, List<String> receives) {
    static Slice read(Fields slice) {
      return new Slice(
          slice.index("server"),
          slice.text("suffix"),
          slice.optional("rows", Fields::integers),
          slice.texts("receives"));
    }

    Map<String, Object> json() {
      return object("server", server, "suffix", suffix, "rows", rows, "receives", receives);
    }
  }

  static UpdateEntry read(Fields update) {
    return new UpdateEntry(
        update.texts("parameters"),
        update.texts("gradients"),
        update.texts("ops"),
        update.optional("whole_because", Fields::text),
        update.each("slices", Slice::read));
  }

  Map<String, Object> json() {
    return object(
        "parameters",
        parameters,
        "gradients",
        gradients,
        "ops",
        ops,
        "whole_because",
        wholeBecause,
        "slices",
        Lists.transform(slices, Slice::json));
  }
}
