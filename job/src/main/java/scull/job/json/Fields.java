package scull.job.json;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.base.Ascii;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Maps;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import scull.ir.diagnostic.ScullException;
import scull.ir.limit.Limit;

/**
 * A JSON object that Scull wrote. A field that is absent or of another kind is reported as damage.
 *
 * @param place the keys that lead to it, each with a dot after it
 * @param values with their types, so that {@link Json#write} gives them back
 * @param damage makes the failure for a problem
 */
public record Fields(
    String file,
    String place,
    Map<String, Object> values,
    Function<String, ScullException> damage) {
  /** JSON has these numbers only as text. */
  private static final ImmutableSet<String> NOT_FINITE =
      ImmutableSet.of("Infinity", "-Infinity", "NaN");

  public static Fields parse(byte[] content, String file, Function<String, ScullException> damage) {
    return new Fields(file, "", Json.readTyped(content, file), damage);
  }

  public boolean has(String key) {
    return values.containsKey(key) && !(values.get(key) instanceof Optional);
  }

  public Set<String> keys() {
    return values.keySet();
  }

  /** For a key that may be absent or null, as in {@code optional("seed", Fields::text)}. */
  public <T> Optional<T> optional(String key, BiFunction<Fields, String, T> read) {
    return has(key) ? Optional.of(read.apply(this, key)) : Optional.empty();
  }

  public String text(String key) {
    return as(String.class, key, values.get(key), "a string");
  }

  /** The constant with this name, in lower case and with hyphens or underscores. */
  public <E extends Enum<E>> E constant(String key, Class<E> type) {
    String name = text(key).replace('-', '_');
    List<String> labels = new ArrayList<>();
    for (E constant : type.getEnumConstants()) {
      String label = Ascii.toLowerCase(constant.name());
      if (label.equals(name)) {
        return constant;
      }
      labels.add(label);
    }
    throw wrong(key, "one of " + String.join(", ", labels));
  }

  public boolean flag(String key) {
    return as(Boolean.class, key, values.get(key), "true or false");
  }

  public long integer(String key) {
    return as(Long.class, key, values.get(key), "a whole number");
  }

  public double number(String key) {
    return number(key, values.get(key), "a number");
  }

  /** A whole number from 0 up, which may be large. */
  public long size(String key) {
    return within(key, integer(key), 0, Long.MAX_VALUE);
  }

  /** A whole number from 0 up. */
  public int index(String key) {
    return (int) within(key, integer(key), 0, Integer.MAX_VALUE);
  }

  /** A position in a list of this size. */
  public int index(String key, int size) {
    return (int) within(key, integer(key), 0, size - 1L);
  }

  /** A whole number from 1 up. */
  public int count(String key) {
    return (int) within(key, integer(key), 1, Integer.MAX_VALUE);
  }

  public int count(String key, Limit limit) {
    limit.require(Math.max(0, integer(key)), file);
    return count(key);
  }

  public Fields object(String key) {
    return inner(key, as(Map.class, key, values.get(key), "an object"));
  }

  public <T> ImmutableList<T> each(String key, Function<Fields, T> read) {
    ImmutableList.Builder<T> items = ImmutableList.builder();
    int index = 0;
    for (Map<?, ?> item : list(Map.class, key, "a list of objects")) {
      items.add(read.apply(inner(key + "[" + index++ + "]", item)));
    }
    return items.build();
  }

  public <T> ImmutableList<T> atLeast(int least, String key, Function<Fields, T> read) {
    ImmutableList<T> items = each(key, read);
    if (items.size() < least) {
      throw wrong(key, "a list of at least " + least);
    }
    return items;
  }

  /** An object whose keys are names, as in {@code named("weights", Fields::text)}. */
  public <T> ImmutableMap<String, T> named(String key, BiFunction<Fields, String, T> read) {
    Fields object = object(key);
    return Maps.toMap(object.keys(), name -> read.apply(object, name));
  }

  public ImmutableList<String> texts(String key) {
    return list(String.class, key, "a list of strings");
  }

  public ImmutableList<Long> integers(String key) {
    return list(Long.class, key, "a list of whole numbers");
  }

  public ImmutableList<Integer> indexes(String key) {
    return integers(key).stream()
        .map(item -> (int) within(key, item, 0, Integer.MAX_VALUE))
        .collect(toImmutableList());
  }

  /** A number, or the numbers of a list. */
  public ImmutableList<Double> numbers(String key) {
    List<?> items =
        values.get(key) instanceof List<?> list ? list : Collections.singletonList(values.get(key));
    return items.stream()
        .map(item -> number(key, item, "a number or a list of them"))
        .collect(toImmutableList());
  }

  public ScullException wrong(String key, String kind) {
    String fault = values.containsKey(key) ? "should be " + kind : "is missing";
    return damage.apply("\"" + place + key + "\" " + fault);
  }

  private double number(String key, @Nullable Object value, String kind) {
    return value instanceof String text && NOT_FINITE.contains(text)
        ? Double.parseDouble(text)
        : as(Number.class, key, value, kind).doubleValue();
  }

  private long within(String key, long number, long least, long most) {
    if (number < least || number > most) {
      throw wrong(
          key,
          "a whole number from "
              + least
              + (most < Integer.MAX_VALUE || number > most ? " to " + most : " up"));
    }
    return number;
  }

  @SuppressWarnings("unchecked") // A JSON object's keys are strings.
  private Fields inner(String key, Map<?, ?> object) {
    return new Fields(file, place + key + ".", (Map<String, Object>) object, damage);
  }

  private <T> ImmutableList<T> list(Class<T> type, String key, String kind) {
    ImmutableList.Builder<T> items = ImmutableList.builder();
    for (Object item : as(List.class, key, values.get(key), kind)) {
      items.add(as(type, key, item, kind));
    }
    return items.build();
  }

  private <T> T as(Class<T> type, String key, @Nullable Object value, String kind) {
    if (value == null || !type.isInstance(value)) {
      throw wrong(key, kind);
    }
    return type.cast(value);
  }
}
