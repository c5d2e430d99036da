package scull.report.diff;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.limit.Limit;
import scull.job.json.Json;
import scull.serialization.files.InputFiles;

/**
 * A JSON or protobuf text file as values by path, so that layout and the order of keys drop out.
 */
final class Settings {
  private static final DiagnosticType MALFORMED =
      DiagnosticType.error(
          "malformed-description",
          "%s is not protobuf text: its braces or fields are incomplete",
          "correct the file, or transpile the job again");

  private static final Pattern TOKEN =
      Pattern.compile("#[^\\n]*+|\"(?:[^\"\\\\]++|\\\\.)*+\"|[{}]|[^\\s:{}\"#]++");

  private record Message(String name, Map<String, String> values, Multiset<String> seen) {
    Message(String name) {
      this(name, new LinkedHashMap<>(), HashMultiset.create());
    }

    String next(String field) {
      int earlier = seen.add(field, 1);
      return earlier == 0 ? field : field + "[" + earlier + "]";
    }
  }

  private Settings() {}

  static Map<String, String> read(Path file) {
    if (!file.toString().endsWith(".json")) {
      return protobufText(file);
    }
    Map<String, String> values = new LinkedHashMap<>();
    Json.read(file).forEach((key, value) -> flatten(key, value, values));
    return values;
  }

  /** The parser limits the depth. */
  private static void flatten(String path, Object value, Map<String, String> values) {
    if (value instanceof Map<?, ?> object) {
      object.forEach((key, field) -> flatten(path + "." + key, field, values));
    } else if (value instanceof List<?> items && items.stream().anyMatch(Map.class::isInstance)) {
      Set<String> labels = new HashSet<>();
      for (int i = 0; i < items.size(); i++) {
        // Entries go by name, so that one more does not shift the rest. Feeds go by their order.
        Object name =
            items.get(i) instanceof Map<?, ?> entry
                    && (path.endsWith("held") || path.equals("stored") || path.equals("verdicts"))
                ? entry.get(path.equals("verdicts") ? "parameter" : "name")
                : null;
        flatten(
            path + "[" + (name != null && labels.add(name.toString()) ? name : i) + "]",
            items.get(i),
            values);
      }
    } else if (value instanceof List<?> items) {
      values.put(path, items.stream().map(item -> Json.write(item).strip()).toList().toString());
    } else {
      values.put(path, value.toString());
    }
  }

  private static Map<String, String> protobufText(Path file) {
    Iterator<String> tokens =
        TOKEN
            .matcher(new String(InputFiles.readDescription(file), UTF_8))
            .results()
            .map(MatchResult::group)
            .filter(token -> !token.startsWith("#"))
            .iterator();
    Deque<Message> open = new ArrayDeque<>(List.of(new Message("")));
    while (tokens.hasNext()) {
      String field = tokens.next();
      if (field.equals("}") && open.size() > 1) {
        close(open.pop(), open.element());
      } else if (field.equals("}") || !tokens.hasNext()) {
        throw new UsageException(MALFORMED.with(file));
      } else {
        String value = tokens.next();
        if (value.equals("{")) {
          open.push(new Message(field));
          Limit.DESCRIPTION_LEVELS.require(open.size() - 1L, file);
        } else {
          open.element().values().put(open.element().next(field), value);
        }
      }
    }
    if (open.size() > 1) {
      throw new UsageException(MALFORMED.with(file));
    }
    return open.element().values();
  }

  /** Tables go by their ids, wherever they stand. */
  private static void close(Message inner, Message outer) {
    String id = inner.values().get("table_id");
    String path = outer.next(id == null ? inner.name() : inner.name() + "[table " + id + "]");
    if (inner.values().isEmpty()) {
      outer.values().put(path, "{}");
    }
    inner.values().forEach((key, value) -> outer.values().put(path + "." + key, value));
  }
}
