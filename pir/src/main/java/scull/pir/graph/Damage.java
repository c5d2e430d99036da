package scull.pir.graph;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Something that Paddle would not have written. Its methods take JSON apart, or throw it. */
final class Damage extends RuntimeException {
  private static final long serialVersionUID = 1L;

  Damage(String what) {
    super(what);
  }

  static Map<?, ?> object(@Nullable Object value, String what) {
    return expect(value, Map.class, what, "an object");
  }

  static List<?> list(@Nullable Object value, String what) {
    return expect(value, List.class, what, "a list");
  }

  static String text(@Nullable Object value, String what) {
    return expect(value, String.class, what, "text");
  }

  static long whole(@Nullable Object value, String what) {
    return expect(value, Long.class, what, "a whole number");
  }

  static Object item(List<?> items, int index, String what) {
    if (index >= items.size()) {
      throw new Damage(what + " is missing");
    }
    return items.get(index);
  }

  private static <T> T expect(@Nullable Object value, Class<T> type, String what, String kind) {
    if (!type.isInstance(value)) {
      throw new Damage(what + (value == null ? " is missing" : " is not " + kind));
    }
    return type.cast(value);
  }
}
