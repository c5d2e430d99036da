package scull.job.json;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import scull.ir.diagnostic.ScullException;

/**
 * A JSON object that Scull wrote. A field that is absent or of another kind is reported as damage.
 *
 * @param values with their types, so that {@link Json#write} gives them back
 * @param damage makes the failure for a problem, which each reader words in its own way
 */
public record Fields(
    String file, Map<String, Object> values, Function<String, ScullException> damage) {
  public static Fields parse(byte[] content, String file, Function<String, ScullException> damage) {
    return new Fields(file, Json.readTyped(content, file), damage);
  }

  public boolean has(String key) {
    return values.containsKey(key) && !(values.get(key) instanceof Optional);
  }

  public Set<String> keys() {
    return values.keySet();
  }

  public String text(String key) {
    return as(String.class, key, values.get(key), "a string");
  }

  public Optional<String> optionalText(String key) {
    return has(key) ? Optional.of(text(key)) : Optional.empty();
  }

  public boolean flag(String key) {
    return as(Boolean.class, key, values.get(key), "true or false");
  }

  public long integer(String key) {
    return as(Long.class, key, values.get(key), "a whole number");
  }

  /** A whole number from 0 up. */
  public int index(String key) {
    return atLeast(0, key);
  }

  /** A whole number from 1 up. */
  public int count(String key) {
    return atLeast(1, key);
  }

  public Fields object(String key) {
    return inner(as(Map.class, key, values.get(key), "an object"));
  }

  public List<Fields> objects(String key) {
    return list(Map.class, key, "a list of objects").stream().map(this::inner).toList();
  }

  public List<String> texts(String key) {
    return list(String.class, key, "a list of strings");
  }

  public List<Long> integers(String key) {
    return list(Long.class, key, "a list of whole numbers");
  }

  /** One entry for each object of a list. */
  public <K, V> Map<K, V> byKey(String key, Function<Fields, K> name, Function<Fields, V> value) {
    Map<K, V> found = new LinkedHashMap<>();
    objects(key).forEach(item -> found.put(name.apply(item), value.apply(item)));
    return found;
  }

  /** A list of objects, as {@link Json#write} takes it. */
  public List<Map<String, Object>> copyOf(String key) {
    return objects(key).stream().map(Fields::values).toList();
  }

  public ScullException wrong(String key, String kind) {
    return damage.apply("\"" + key + "\" is missing, or is not " + kind);
  }

  private int atLeast(int least, String key) {
    long number = integer(key);
    if (number < least || number > Integer.MAX_VALUE) {
      throw wrong(key, "a count from " + least + " up");
    }
    return (int) number;
  }

  @SuppressWarnings("unchecked") // A JSON object's keys are strings.
  private Fields inner(Map<?, ?> object) {
    return new Fields(file, (Map<String, Object>) object, damage);
  }

  private <T> List<T> list(Class<T> type, String key, String kind) {
    List<?> items = as(List.class, key, values.get(key), kind);
    return items.stream().map(item -> as(type, key, item, kind)).toList();
  }

  private <T> T as(Class<T> type, String key, @Nullable Object value, String kind) {
    if (value == null || !type.isInstance(value)) {
      throw wrong(key, kind);
    }
    return type.cast(value);
  }
}
