package scull.job.manifest;

import static scull.job.json.Json.object;

import java.util.Map;
import scull.job.json.Fields;

/**
 * What one of the passes that make a job faster did to a trainer's program.
 *
 * @param on false if job.yaml turns it off
 * @param saving empty if it changed nothing
 */
public record PassEntry(String name, boolean on, int opsBefore, int opsAfter, String saving) {
  static PassEntry read(Fields pass) {
    return new PassEntry(
        pass.text("name"),
        pass.flag("on"),
        pass.index("ops_before"),
        pass.index("ops_after"),
        pass.text("saving"));
  }

  public Map<String, Object> json() {
    return object(
        "name", name, "on", on, "ops_before", opsBefore, "ops_after", opsAfter, "saving", saving);
  }
}
