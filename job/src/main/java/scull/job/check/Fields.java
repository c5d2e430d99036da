package scull.job.check;

import com.google.common.primitives.Longs;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;

/** An object of job.json. A field that is missing or of another kind is the job's fault. */
record Fields(Map<?, ?> values) {
  static final DiagnosticType DAMAGED =
      DiagnosticType.error("damaged-job", "%s", "transpile the model again");

  boolean has(String key) {
    return values.containsKey(key);
  }

  String text(String key) {
    return as(String.class, key, values.get(key), "a string");
  }

  Optional<String> optionalText(String key) {
    return has(key) ? Optional.of(text(key)) : Optional.empty();
  }

  boolean flag(String key) {
    return text(key).equals("true");
  }

  long number(String key) {
    return whole(key, text(key));
  }

  /** A number that counts or indexes something. */
  int index(String key) {
    long number = number(key);
    if (number < 0 || number > Integer.MAX_VALUE) {
      throw wrong(key, "a count");
    }
    return (int) number;
  }

  Fields object(String key) {
    return new Fields(as(Map.class, key, values.get(key), "an object"));
  }

  List<Fields> objects(String key) {
    return list(key).stream()
        .map(item -> new Fields(as(Map.class, key, item, "a list of objects")))
        .toList();
  }

  List<String> texts(String key) {
    return list(key).stream()
        .map(item -> as(String.class, key, item, "a list of strings"))
        .toList();
  }

  List<Long> numbers(String key) {
    return texts(key).stream().map(text -> whole(key, text)).toList();
  }

  /** One entry for each object of a list. */
  <K, V> Map<K, V> byKey(String key, Function<Fields, K> name, Function<Fields, V> value) {
    Map<K, V> found = new LinkedHashMap<>();
    objects(key).forEach(item -> found.put(name.apply(item), value.apply(item)));
    return found;
  }

  /** The fields that hold a string. */
  Map<String, String> scalars() {
    Map<String, String> found = new LinkedHashMap<>();
    values.forEach(
        (key, value) -> {
          if (value instanceof String text) {
            found.put(key.toString(), text);
          }
        });
    return found;
  }

  private List<?> list(String key) {
    return as(List.class, key, values.get(key), "a list");
  }

  private static long whole(String key, String text) {
    Long number = Longs.tryParse(text);
    if (number == null) {
      throw wrong(key, "a whole number");
    }
    return number;
  }

  private static <T> T as(Class<T> type, String key, @Nullable Object value, String kind) {
    if (value == null || !type.isInstance(value)) {
      throw wrong(key, kind);
    }
    return type.cast(value);
  }

  static ScullException wrong(String key, String kind) {
    return new ScullException(
        DAMAGED.with("\"" + key + "\" is missing, or is not " + kind).at("job.json"));
  }
}
