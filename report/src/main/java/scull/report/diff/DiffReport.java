package scull.report.diff;

import static java.util.stream.Collectors.joining;
import static scull.job.json.Json.object;

import com.google.common.base.Ascii;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import scull.ir.diagnostic.Wording;
import scull.job.json.Json;
import scull.report.text.Columns;

/** A diff as text or JSON. */
public final class DiffReport {
  private DiffReport() {}

  public static String text(Diff diff) {
    if (diff.isEmpty()) {
      return "No differences.\n";
    }
    List<String> lines = new ArrayList<>();
    String file = "";
    for (Change change : diff.changes()) {
      if (!change.file().equals(file)) {
        file = change.file();
        lines.add("== " + file);
      }
      lines.add(headline(change));
      change
          .fields()
          .forEach(
              field ->
                  lines.add("    " + field.name() + ": " + arrow(field.before(), field.after())));
    }
    lines.add(Wording.count(diff.changes().size(), "difference") + ".");
    return lines.stream().map(Columns::printable).collect(joining("\n", "", "\n"));
  }

  public static String json(Diff diff) {
    return Json.write(
        object(
            "equal",
            diff.isEmpty(),
            "changes",
            diff.changes().stream().map(DiffReport::fields).toList()));
  }

  private static Map<String, Object> fields(Change change) {
    return object(
        "file",
        change.file(),
        "change",
        change.kind(),
        "subject",
        change.subject(),
        "name",
        change.name(),
        "before",
        change.before(),
        "after",
        change.after(),
        "fields",
        change.fields().stream()
            .map(
                field ->
                    object("name", field.name(), "before", field.before(), "after", field.after()))
            .toList());
  }

  private static String headline(Change change) {
    String sign =
        switch (change.kind()) {
          case REMOVED -> "- ";
          case ADDED -> "+ ";
          case CHANGED -> "~ ";
          case MOVED -> "> ";
        };
    String sides =
        Stream.of(change.before(), change.after())
            .flatMap(Optional::stream)
            .distinct()
            .collect(joining(" -> "));
    return sign
        + Ascii.toLowerCase(change.subject().name())
        + " "
        + change.name()
        + (sides.isEmpty() ? "" : ": " + sides);
  }

  private static String arrow(Optional<String> before, Optional<String> after) {
    return before.orElse("(none)") + " -> " + after.orElse("(none)");
  }
}
