package scull.passes.classic.lower;

import static com.google.common.collect.ImmutableMap.toImmutableMap;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.io.Resources;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import scull.ir.Value;

/**
 * What Paddle 1.8.5 declares of an op type. testdata/make_classic_ops.py lists them all.
 *
 * @param inputs whether each slot is required; likewise {@code outputs}
 * @param kernelTypes the labels of the element types that it has kernels for; none for control flow
 */
record Signature(
    ImmutableMap<String, Boolean> inputs,
    ImmutableMap<String, Boolean> outputs,
    ImmutableMap<String, Declared> attributes,
    ImmutableSet<String> kernelTypes) {
  /** An attribute's kind, by its name in Paddle's AttrType, and its default. */
  record Declared(String kind, Optional<Value> byDefault) {}

  private static final ImmutableMap<String, String> LINES = read();
  private static final Map<String, Signature> PARSED = new ConcurrentHashMap<>();

  /**
   * Empty if 1.8.5 cannot run the type on a CPU. A gradient op declares only what it reads of its
   * forward op.
   */
  static Optional<Signature> of(String type) {
    return Optional.ofNullable(LINES.get(type))
        .map(line -> PARSED.computeIfAbsent(type, unused -> parse(line)));
  }

  private static ImmutableMap<String, String> read() {
    try {
      return Resources.readLines(Resources.getResource(Signature.class, "ops.txt"), UTF_8).stream()
          .filter(line -> !line.startsWith("#"))
          .collect(toImmutableMap(line -> line.substring(0, line.indexOf('|')), line -> line));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Signature parse(String line) {
    List<String> fields = Splitter.on('|').splitToList(line);
    ImmutableMap.Builder<String, Declared> attributes = ImmutableMap.builder();
    for (String word : split(' ', fields.get(3))) {
      List<String> parts = Splitter.on(':').limit(3).splitToList(word);
      String kind = parts.get(1);
      attributes.put(
          parts.get(0),
          new Declared(
              kind, parts.size() < 3 ? Optional.empty() : Optional.of(value(kind, parts.get(2)))));
    }
    return new Signature(
        slots(fields.get(1)),
        slots(fields.get(2)),
        attributes.buildKeepingLast(),
        ImmutableSet.copyOf(split(' ', fields.get(4))));
  }

  private static ImmutableMap<String, Boolean> slots(String field) {
    return split(' ', field).stream()
        .collect(toImmutableMap(slot -> slot.replace("?", ""), slot -> !slot.endsWith("?")));
  }

  private static Value value(String kind, String text) {
    List<String> items = split(',', text);
    return switch (kind) {
      case "INT" -> Value.of(Integer.parseInt(text));
      case "LONG" -> Value.of(Long.parseLong(text));
      case "FLOAT" -> Value.of(Float.parseFloat(text));
      case "BOOLEAN" -> Value.of(Boolean.parseBoolean(text));
      case "INTS" -> Value.ints(items.stream().map(Integer::valueOf).toList());
      case "LONGS" -> Value.longs(items.stream().map(Long::valueOf).toList());
      case "FLOATS" -> Value.floats(items.stream().map(Float::valueOf).toList());
      case "STRINGS" -> Value.texts(items);
      default -> Value.of(text);
    };
  }

  private static List<String> split(char separator, String text) {
    return Splitter.on(separator).omitEmptyStrings().splitToList(text);
  }
}
