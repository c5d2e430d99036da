package scull.job.manifest;

import static scull.job.json.Json.object;

import java.util.List;
import java.util.Map;
import scull.job.json.Fields;

/**
 * A variable of the user's that lasts from step to step.
 *
 * @param initialized whether the startup program sets it
 * @param lookedUp whether it is a table that a lookup reads, and so may grow
 */
public record HeldEntry(
    String name,
    String dtype,
    List<Long> shape,
    boolean parameter,
    boolean initialized,
    boolean changes,
    boolean lookedUp) {
  static HeldEntry read(Fields held) {
    return new HeldEntry(
        held.text("name"),
        held.text("dtype"),
        held.integers("shape"),
        held.flag("parameter"),
        held.flag("initialized"),
        held.flag("changes"),
        held.optional("looked_up", Fields::flag).orElse(false));
  }

  public Map<String, Object> json() {
    return object(
        "name",
        name,
        "dtype",
        dtype,
        "shape",
        shape,
        "parameter",
        parameter,
        "initialized",
        initialized,
        "changes",
        changes,
        "looked_up",
        lookedUp);
  }
}
