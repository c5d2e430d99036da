package scull.report.inspect;

import com.google.common.base.Ascii;
import com.google.common.collect.Lists;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import scull.ir.diagnostic.Wording;
import scull.job.json.Json;
import scull.job.manifest.CheckpointManifest;
import scull.job.serve.CheckpointFacts;
import scull.report.text.Columns;

/** What {@code scull inspect} says of a checkpoint. */
public record CheckpointSummary(CheckpointFacts facts) {
  public String text() {
    CheckpointManifest manifest = facts.manifest();
    StringBuilder out = new StringBuilder();
    out.append(
        String.format(
            Locale.ROOT,
            "Checkpoint: %s%s, saved %s after %s\n",
            kind(),
            facts.parent().map(parent -> " of " + Columns.printable(parent.toString())).orElse(""),
            manifest.finished() ? "at the end of a run" : "in mid-run",
            Wording.count(steps(), "step")));
    out.append("Size: ").append(Wording.bytes(facts.bytes())).append('\n');
    section(out, "Tables", Lists.transform(facts.tables(), CheckpointSummary::row));
    section(
        out,
        "Weights",
        Lists.transform(
            facts.weights(),
            each -> List.of(each.name(), each.type().dataType().label() + each.type().shape())));
    return out + "\nOther state: " + Wording.count(state().size(), "variable") + "\n";
  }

  public String json() {
    return Json.write(
        Json.object(
            "kind", kind(),
            "finished", facts.manifest().finished(),
            "parent", facts.parent().map(Path::toString),
            "checksum", facts.manifest().checksum(),
            "steps", steps(),
            "bytes", facts.bytes(),
            "tables",
                Lists.transform(
                    facts.tables(),
                    each ->
                        Json.object(
                            "name", each.name(),
                            "width", each.width(),
                            "rows", each.declared(),
                            "saved_rows", each.saved(),
                            "removed_rows", each.removed(),
                            "state", each.state())),
            "weights",
                Lists.transform(
                    facts.weights(),
                    each ->
                        Json.object(
                            "name", each.name(),
                            "dtype", each.type().dataType().label(),
                            "shape", each.type().shape())),
            "state", state()));
  }

  private String kind() {
    return Ascii.toLowerCase(facts.manifest().kind().name());
  }

  private long steps() {
    return facts.manifest().programs().stream().mapToLong(CheckpointManifest.Program::steps).sum();
  }

  private List<String> state() {
    return facts.manifest().programs().stream()
        .flatMap(program -> program.state().keySet().stream())
        .distinct()
        .toList();
  }

  private static List<String> row(CheckpointFacts.Table table) {
    String saved = Wording.count(table.saved(), "row");
    return List.of(
        table.name(),
        "float32["
            + table.declared().map(String::valueOf).orElse("any")
            + ", "
            + table.width()
            + "]",
        table
            .removed()
            .map(gone -> String.format(Locale.ROOT, "%s changed, %,d removed", saved, gone))
            .orElse(saved + " saved"),
        table.state().isEmpty() ? "" : "with " + String.join(", ", table.state()));
  }

  private static void section(StringBuilder out, String title, List<List<String>> rows) {
    out.append(String.format(Locale.ROOT, "\n%s: %,d\n", title, rows.size()));
    out.append(Columns.of(rows));
  }
}
