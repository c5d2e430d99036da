package scull.plan.yaml;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static java.util.stream.Collectors.joining;

import com.google.common.base.Ascii;
import com.google.common.base.CharMatcher;
import com.google.common.base.Splitter;
import com.google.common.collect.ImmutableList;
import java.math.BigDecimal;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.snakeyaml.engine.v2.common.ScalarStyle;
import org.snakeyaml.engine.v2.nodes.MappingNode;
import org.snakeyaml.engine.v2.nodes.Node;
import org.snakeyaml.engine.v2.nodes.ScalarNode;
import org.snakeyaml.engine.v2.nodes.SequenceNode;
import org.snakeyaml.engine.v2.nodes.Tag;
import scull.ir.diagnostic.Diagnostic;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Wording;

/**
 * One value in the file. Its type is the one that its key calls for, whatever YAML would guess, so
 * quotes change nothing. A reading that fails reports why and comes back empty.
 */
record Setting(ImmutableList<String> path, int line, Node node, FileNotes notes) {
  private static final DiagnosticType BAD_VALUE =
      DiagnosticType.error("config-value", "%s cannot be %s", "write %3$s");
  private static final DiagnosticType UNKNOWN_CHOICE =
      DiagnosticType.error("config-choice", "%s cannot be %s", "%3$s");
  private static final DiagnosticType REPEATED_NAME =
      DiagnosticType.error("config-duplicate", "%s lists \"%s\" twice", "remove one of them");
  private static final DiagnosticType CONFLICT =
      DiagnosticType.error("config-conflict", "%s contradicts %s on line %d", "keep one of them");

  private static final Pattern DIGIT_GROUPING = Pattern.compile("(?<=\\d)_(?=\\d)");
  private static final CharMatcher WORD_JOINERS = CharMatcher.anyOf("-_");
  private static final int MOST_QUOTED = 60;
  private static final int LONGEST_KEY_SHOWN = 200;

  /** Parsing a number takes the square of its length. */
  private static final int LONGEST_NUMBER = 400;

  /** Such as {@code tables.emb.width}. */
  String name() {
    return path.isEmpty()
        ? "the file"
        : path.stream()
            .map(key -> Ascii.truncate(key, LONGEST_KEY_SHOWN, "..."))
            .collect(joining("."));
  }

  String key() {
    return path.get(path.size() - 1);
  }

  Setting child(String key, int keyLine, Node value) {
    return new Setting(
        ImmutableList.<String>builder().addAll(path).add(key).build(), keyLine, value, notes);
  }

  /** The key as a value, for a mapping whose keys are numbers. */
  Setting keyAsValue() {
    return part(key());
  }

  void report(Diagnostic error) {
    notes.report(line, error);
  }

  void reportConflictWith(Setting other) {
    report(CONFLICT.with(name(), other.name(), other.line()));
  }

  /** Records this line under the usual path of a key that has several spellings. */
  void locateAs(String... usualPath) {
    notes.locate(List.of(usualPath), line);
  }

  boolean isMapping() {
    return node instanceof MappingNode;
  }

  boolean isList() {
    return node instanceof SequenceNode;
  }

  boolean isEmpty() {
    return node.getTag().equals(Tag.NULL);
  }

  Optional<String> text() {
    return read("a name", Optional::of);
  }

  /** With its spaces, which may be all of it. */
  Optional<String> verbatim() {
    return node instanceof ScalarNode scalar && !scalar.getValue().isEmpty()
        ? Optional.of(scalar.getValue())
        : reject("text in double quotes");
  }

  Optional<Boolean> bool() {
    return read(
        "true or false",
        text ->
            switch (Ascii.toLowerCase(text)) {
              case "true", "yes", "on", "1" -> Optional.of(true);
              case "false", "no", "off", "0" -> Optional.of(false);
              default -> Optional.empty();
            });
  }

  Optional<Integer> integer(int least, int most) {
    return wholeNumber(least, most).map(Math::toIntExact);
  }

  Optional<Long> wholeNumber(long least, long most) {
    return read(
        least == most
            ? Long.toString(least)
            : String.format(Locale.ROOT, "a whole number from %d to %d", least, most),
        text -> parse(text, BigDecimal::longValueExact).filter(n -> n >= least && n <= most));
  }

  Optional<Double> number(Interval interval) {
    return read(
        interval.description(),
        text -> parse(text, BigDecimal::doubleValue).filter(interval::contains));
  }

  /** The value of the spelling that matches, ignoring case, hyphens and underscores. */
  <T> Optional<T> choice(Map<String, T> spellings) {
    Optional<String> text = read("one of " + Wording.list(spellings.keySet()), Optional::of);
    if (text.isEmpty()) {
      return Optional.empty();
    }
    for (Map.Entry<String, T> spelling : spellings.entrySet()) {
      if (Ascii.equalsIgnoreCase(
          WORD_JOINERS.removeFrom(spelling.getKey()), WORD_JOINERS.removeFrom(text.get()))) {
        return Optional.of(spelling.getValue());
      }
    }
    report(
        UNKNOWN_CHOICE.with(name(), shown(), Wording.suggestion(text.get(), spellings.keySet())));
    return Optional.empty();
  }

  /** The items of a list, or of one line with commas between them. */
  Optional<ImmutableList<Setting>> items() {
    if (node instanceof SequenceNode list) {
      return Optional.of(
          list.getValue().stream()
              .map(item -> new Setting(path, YamlSyntax.line(item.getStartMark()), item, notes))
              .collect(toImmutableList()));
    }
    if (node instanceof ScalarNode scalar) {
      return Optional.of(
          Splitter.on(',')
              .trimResults()
              .omitEmptyStrings()
              .splitToStream(isEmpty() ? "" : scalar.getValue())
              .map(this::part)
              .collect(toImmutableList()));
    }
    return reject("a list, such as [a, b]");
  }

  /** Empty unless every item can be read. */
  <T> Optional<ImmutableList<T>> list(Function<Setting, Optional<T>> reader) {
    return items()
        .map(items -> items.stream().map(reader).toList())
        .filter(values -> values.stream().allMatch(Optional::isPresent))
        .map(values -> values.stream().map(Optional::orElseThrow).collect(toImmutableList()));
  }

  /** A list of distinct names. */
  Optional<ImmutableList<String>> names() {
    Set<String> seen = new HashSet<>();
    return list(
        item -> {
          Optional<String> name = item.text();
          if (name.isPresent() && !seen.add(name.get())) {
            item.report(REPEATED_NAME.with(name(), name.get()));
          }
          return name;
        });
  }

  /** Hands a mapping to the reader, then reports each key that the reader never asked for. */
  <T> Optional<T> mapping(Function<Mapping, Optional<T>> reader) {
    return Mapping.of(this)
        .flatMap(
            mapping -> {
              Optional<T> result = reader.apply(mapping);
              mapping.reportUnknownKeys();
              return result;
            });
  }

  /** The values of a mapping whose keys the user chooses. */
  ImmutableList<Setting> entries() {
    return Mapping.of(this).map(Mapping::all).orElse(ImmutableList.of());
  }

  <T> Optional<T> reject(String expected) {
    report(BAD_VALUE.with(name(), shown(), expected));
    return Optional.empty();
  }

  private <T> Optional<T> read(String expected, Function<String, Optional<T>> parser) {
    if (node instanceof ScalarNode scalar && !isEmpty() && !scalar.getValue().isBlank()) {
      return parser.apply(scalar.getValue().strip()).or(() -> reject(expected));
    }
    return reject(expected);
  }

  private Setting part(String text) {
    return new Setting(path, line, new ScalarNode(Tag.STR, text, ScalarStyle.PLAIN), notes);
  }

  private String shown() {
    if (node instanceof ScalarNode scalar) {
      return scalar.getValue().isBlank()
          ? "empty"
          : '"' + Ascii.truncate(scalar.getValue().strip(), MOST_QUOTED, "...") + '"';
    }
    return isMapping() ? "a mapping" : "a list";
  }

  private static <T> Optional<T> parse(String text, Function<BigDecimal, T> convert) {
    if (text.length() > LONGEST_NUMBER) {
      return Optional.empty();
    }
    try {
      return Optional.of(
          convert.apply(new BigDecimal(DIGIT_GROUPING.matcher(text).replaceAll(""))));
    } catch (NumberFormatException | ArithmeticException e) {
      return Optional.empty();
    }
  }
}
