package scull.report.folder;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.primitives.Longs;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;

/**
 * A place in job.json. Asking it for what it does not hold names the place.
 *
 * @param value null if the key is absent
 */
public record Node(Path file, String path, @Nullable Object value) {
  private static final DiagnosticType DAMAGED =
      DiagnosticType.error(
          "damaged-manifest", "%s is damaged: \"%s\" should be %s", "transpile the job again");

  public Node get(String key) {
    return new Node(file, path.isEmpty() ? key : path + "." + key, fields().get(key));
  }

  public boolean has(String key) {
    return fields().containsKey(key);
  }

  public Map<?, ?> fields() {
    if (value instanceof Map<?, ?> fields) {
      return fields;
    }
    throw damaged("an object");
  }

  public List<Node> items() {
    if (value instanceof List<?> items) {
      return IntStream.range(0, items.size())
          .mapToObj(i -> new Node(file, path + "[" + i + "]", items.get(i)))
          .toList();
    }
    throw damaged("a list");
  }

  public List<Node> items(String key) {
    return get(key).items();
  }

  /** The first item of a list that may not be empty. */
  public Node first(String key) {
    return items(key).stream()
        .findFirst()
        .orElseThrow(() -> get(key).damaged("a list with an item"));
  }

  public String text() {
    if (value instanceof String text) {
      return text;
    }
    throw damaged("a string");
  }

  public String text(String key) {
    return get(key).text();
  }

  public ImmutableList<String> texts(String key) {
    return items(key).stream().map(Node::text).collect(toImmutableList());
  }

  public boolean flag(String key) {
    return "true".equals(fields().get(key));
  }

  public long number(long least, long most) {
    Long number = value instanceof String text ? Longs.tryParse(text) : null;
    if (number == null || number < least || number > most) {
      throw damaged(
          "a whole number from " + least + (most == Long.MAX_VALUE ? " up" : " to " + most));
    }
    return number;
  }

  /** A size or an id. */
  public long number(String key) {
    return get(key).number(0, Long.MAX_VALUE);
  }

  /** A number of processes, steps or the like, so at least 1. */
  public int count(String key) {
    return (int) get(key).number(1, Integer.MAX_VALUE);
  }

  /** A position in a list of this size. */
  public int index(String key, int size) {
    return (int) get(key).number(0, size - 1L);
  }

  public UsageException damaged(String expected) {
    return new UsageException(DAMAGED.with(file, path, expected));
  }
}
