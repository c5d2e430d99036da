package scull.job.manifest;

import static scull.job.json.Json.object;

import com.google.common.base.Ascii;
import java.util.List;
import java.util.Map;
import scull.job.json.Fields;

/** A table that holds whole parameters, one after another. */
public record DenseEntry(int id, Rule rule, long size, List<String> parameters) {
  /** What the servers do with a push. */
  public enum Rule {
    SUM,
    /** They let the statistics of data_norm decay before they add. */
    SUMMARY;

    public String label() {
      return Ascii.toLowerCase(name());
    }
  }

  static DenseEntry read(Fields table) {
    return new DenseEntry(
        table.index("id"),
        table.constant("rule", Rule.class),
        table.size("size"),
        table.texts("parameters"));
  }

  public Map<String, Object> json() {
    return object("id", id, "rule", rule, "size", size, "parameters", parameters);
  }
}
