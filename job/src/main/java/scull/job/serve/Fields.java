package scull.job.serve;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.limit.Limit;
import scull.serialization.files.FailureReason;
import scull.serialization.files.InputFiles;

/**
 * A JSON object that Scull wrote. Values keep their types, so that they can be written again, and a
 * field that is absent or of another type is reported as damage.
 *
 * @param source names the file in diagnostics
 */
record Fields(String source, Map<String, Object> values) {
  static final DiagnosticType DAMAGED =
      DiagnosticType.error(
          "damaged-manifest", "%s is damaged: %s", "copy it again, or make it anew");
  static final DiagnosticType WRONG_FOLDER =
      DiagnosticType.error(
          "not-a-folder-of-scull", "%s is not a %s: %s", "name a folder that %4$s wrote");
  static final DiagnosticType OTHER_VERSION =
      DiagnosticType.error(
          "format-version",
          "%s has format version %d, and this Scull reads version %d",
          "use the Scull that wrote it, or make it anew with %4$s");

  private static final JsonFactory FACTORY = new JsonFactory();

  /**
   * Reads the manifest of a folder.
   *
   * @param kind such as {@code job}
   * @param maker the command that writes such folders
   */
  static Fields ofFolder(Path file, String kind, int version, String maker) {
    Path folder = requireNonNull(file.getParent());
    if (!Files.isRegularFile(file)) {
      String why = Files.exists(folder) ? "it has no " + file.getFileName() : "it does not exist";
      throw new UsageException(WRONG_FOLDER.with(folder, kind, why, maker));
    }
    Fields fields = read(file);
    if (!("scull-" + kind).equals(fields.values.get("format"))) {
      throw new UsageException(
          WRONG_FOLDER.with(folder, kind, "its " + file.getFileName() + " is not Scull's", maker));
    }
    if (fields.integer("format_version") != version) {
      throw new UsageException(
          OTHER_VERSION.with(file, fields.integer("format_version"), version, maker));
    }
    return fields;
  }

  static Fields read(Path file) {
    return parse(file.toString(), InputFiles.readDescription(file));
  }

  static Fields parse(String source, byte[] content) {
    try (JsonParser json = FACTORY.createParser(content)) {
      if (json.nextToken() != JsonToken.START_OBJECT) {
        throw new UsageException(DAMAGED.with(source, "it is no JSON object"));
      }
      return new Fields(source, readObject(json, source));
    } catch (JsonProcessingException e) {
      throw new UsageException(DAMAGED.with(source, e.getOriginalMessage()));
    } catch (IOException e) {
      throw new UsageException(DAMAGED.with(source, FailureReason.of(e)));
    }
  }

  private static Map<String, Object> readObject(JsonParser json, String source) throws IOException {
    Map<String, Object> object = new LinkedHashMap<>();
    while (json.nextToken() == JsonToken.FIELD_NAME) {
      String key = json.currentName();
      json.nextToken();
      object.put(key, readValue(json, source));
    }
    return object;
  }

  private static Object readValue(JsonParser json, String source) throws IOException {
    Limit.DESCRIPTION_LEVELS.require(json.getParsingContext().getNestingDepth(), source);
    return switch (json.currentToken()) {
      case START_OBJECT -> readObject(json, source);
      case START_ARRAY -> {
        List<Object> items = new ArrayList<>();
        while (json.nextToken() != JsonToken.END_ARRAY) {
          items.add(readValue(json, source));
        }
        yield items;
      }
      case VALUE_NUMBER_INT -> json.getLongValue();
      case VALUE_NUMBER_FLOAT -> json.getDoubleValue();
      case VALUE_TRUE, VALUE_FALSE -> json.getBooleanValue();
      case VALUE_NULL -> Optional.empty();
      default -> json.getText();
    };
  }

  boolean has(String key) {
    return values.containsKey(key) && !(values.get(key) instanceof Optional);
  }

  Set<String> keys() {
    return values.keySet();
  }

  String text(String key) {
    return as(String.class, key, values.get(key));
  }

  long integer(String key) {
    return as(Long.class, key, values.get(key));
  }

  /** A whole number from 1 up. */
  int count(String key) {
    long count = integer(key);
    if (count < 1 || count > Integer.MAX_VALUE) {
      throw damaged(key);
    }
    return (int) count;
  }

  boolean flag(String key) {
    return as(Boolean.class, key, values.get(key));
  }

  Fields object(String key) {
    return asObject(key, values.get(key));
  }

  List<Fields> objects(String key) {
    List<?> items = as(List.class, key, values.get(key));
    return items.stream().map(item -> asObject(key, item)).toList();
  }

  List<String> texts(String key) {
    List<?> items = as(List.class, key, values.get(key));
    return items.stream().map(item -> as(String.class, key, item)).toList();
  }

  /** A list of objects, as {@link Json#write} takes it. */
  List<Map<String, Object>> copyOf(String key) {
    return objects(key).stream().map(Fields::values).toList();
  }

  UsageException damaged(String key) {
    return new UsageException(DAMAGED.with(source, "\"" + key + "\" is missing or malformed"));
  }

  private Fields asObject(String key, @Nullable Object value) {
    Map<?, ?> object = as(Map.class, key, value);
    Map<String, Object> fields = new LinkedHashMap<>();
    object.forEach((name, field) -> fields.put(name.toString(), field));
    return new Fields(source, fields);
  }

  private <T> T as(Class<T> type, String key, @Nullable Object value) {
    if (value == null || !type.isInstance(value)) {
      throw damaged(key);
    }
    return type.cast(value);
  }
}
