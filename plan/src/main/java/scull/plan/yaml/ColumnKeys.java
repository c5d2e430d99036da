package scull.plan.yaml;

import com.google.common.base.Ascii;
import com.google.common.collect.Comparators;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import com.google.common.primitives.Doubles;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import scull.ir.diagnostic.DiagnosticType;
import scull.plan.spec.ColumnSpec;
import scull.plan.spec.ColumnSpec.Cut;
import scull.plan.spec.ColumnSpec.Encode;
import scull.plan.spec.ColumnSpec.Transform;
import scull.plan.spec.CsvSpec;
import scull.plan.spec.JobSpec;

/** Reads {@code columns} and {@code csv}. */
final class ColumnKeys {
  private static final DiagnosticType NEEDS_OTHER =
      DiagnosticType.error("config-conflict", "%s goes only with %s", "state that, or remove it");

  private static final int MOST_BUCKETS = 10_000;

  private ColumnKeys() {}

  static void read(Mapping keys, JobSpec.Builder job) {
    for (Setting feed : keys.get("columns").map(Setting::entries).orElse(ImmutableList.of())) {
      feed.mapping(settings -> Optional.of(column(feed.key(), settings)))
          .ifPresent(column -> job.column(feed.key(), column));
    }
    keys.get("csv").flatMap(csv -> csv.mapping(ColumnKeys::csv)).ifPresent(job::csv);
  }

  private static ColumnSpec column(String feed, Mapping keys) {
    Optional<Encode> encode = encode(keys);
    boolean takesText = encode.isPresent() && encode.get() != Encode.BUCKETS;
    boolean makesIds = encode.isPresent() && encode.get() != Encode.MAP;
    boolean isVocabulary = encode.equals(Optional.of(Encode.VOCABULARY));
    Optional<Setting> buckets = keys.get("buckets");
    String ids = "encode: hash, vocabulary or buckets";
    return new ColumnSpec(
        keys.get("from").flatMap(ColumnKeys::sources).orElse(ImmutableList.of(feed)),
        encode,
        keys.get("split").flatMap(Setting::verbatim),
        onlyIf(encode.isEmpty(), keys.get("transform"), "a column that has no encode")
            .flatMap(ColumnKeys::transforms)
            .orElse(ImmutableList.of()),
        keys.get("missing").flatMap(value -> takesText ? value.text() : numeral(value)),
        keys.get("map").map(ColumnKeys::map).orElse(ImmutableMap.of()),
        buckets.filter(it -> !it.isList()).flatMap(it -> it.wholeNumber(2, MOST_BUCKETS)),
        buckets.filter(Setting::isList).flatMap(ColumnKeys::boundaries).orElse(ImmutableList.of()),
        onlyIf(isVocabulary, keys.get("min_count"), "encode: vocabulary")
            .flatMap(count -> count.wholeNumber(1, Long.MAX_VALUE)),
        onlyIf(makesIds, keys.get("size"), ids).flatMap(it -> it.wholeNumber(2, Long.MAX_VALUE)),
        onlyIf(takesText && makesIds, keys.get("shared"), "encode: hash or vocabulary")
            .flatMap(Setting::text),
        keys.get("pad").flatMap(pad -> pad.wholeNumber(Long.MIN_VALUE, Long.MAX_VALUE)),
        keys.get("cut").flatMap(cut -> cut.choice(spellings(Cut.values()))));
  }

  /** {@code map} and {@code buckets} each imply the encoding of that name. */
  private static Optional<Encode> encode(Mapping keys) {
    Optional<Setting> cause = keys.get("encode");
    Optional<Encode> encode = cause.flatMap(it -> it.choice(spellings(Encode.values())));
    for (Encode kind : List.of(Encode.MAP, Encode.BUCKETS)) {
      Optional<Setting> implying = keys.get(Ascii.toLowerCase(kind.name()));
      if (implying.isPresent() && cause.isEmpty()) {
        cause = implying;
        encode = Optional.of(kind);
      } else if (implying.isPresent() && encode.orElse(kind) != kind) {
        implying.get().reportConflictWith(cause.orElseThrow());
      }
    }
    if (encode.equals(Optional.of(Encode.MAP))) {
      keys.require("map");
    }
    return encode;
  }

  private static Optional<Setting> onlyIf(boolean fits, Optional<Setting> setting, String what) {
    if (!fits) {
      setting.ifPresent(stated -> stated.report(NEEDS_OTHER.with(stated.name(), what)));
    }
    return setting.filter(stated -> fits);
  }

  private static Optional<ImmutableList<String>> sources(Setting from) {
    return from.names()
        .flatMap(names -> names.isEmpty() ? from.reject("a column's name") : Optional.of(names));
  }

  private static Optional<ImmutableList<Transform>> transforms(Setting setting) {
    return setting
        .list(item -> item.choice(spellings(Transform.values())))
        .flatMap(
            steps -> {
              int learnt = steps.indexOf(Transform.STANDARDIZE);
              return learnt < 0 || learnt == steps.size() - 1
                  ? Optional.of(steps)
                  : setting.reject("standardize once, as the last step");
            });
  }

  /** As it was written, since a key of 64 bits would not survive as a double. */
  private static Optional<String> numeral(Setting setting) {
    return setting
        .number(Interval.ANY)
        .flatMap(number -> setting.text())
        .flatMap(
            text ->
                Doubles.tryParse(text) == null ? setting.reject("a number") : Optional.of(text));
  }

  private static ImmutableMap<String, Long> map(Setting setting) {
    ImmutableMap.Builder<String, Long> numbers = ImmutableMap.builder();
    for (Setting entry : setting.entries()) {
      entry.wholeNumber(Long.MIN_VALUE, Long.MAX_VALUE).ifPresent(n -> numbers.put(entry.key(), n));
    }
    return numbers.buildOrThrow();
  }

  private static Optional<ImmutableList<Double>> boundaries(Setting setting) {
    return setting
        .list(item -> item.number(Interval.ANY))
        .flatMap(
            numbers ->
                !numbers.isEmpty()
                        && Comparators.isInStrictOrder(numbers, Comparator.naturalOrder())
                    ? Optional.of(numbers)
                    : setting.reject("a number of buckets, or their boundaries in rising order"));
  }

  private static Optional<CsvSpec> csv(Mapping keys) {
    return Optional.of(
        new CsvSpec(
            keys.get("names").flatMap(Setting::names).orElse(ImmutableList.of()),
            keys.get("separator").flatMap(ColumnKeys::separator),
            keys.get("missing")
                .flatMap(texts -> texts.list(Setting::verbatim))
                .orElse(ImmutableList.of()),
            keys.get("decimal").flatMap(mark -> mark.choice(ImmutableMap.of(".", ".", ",", ","))),
            keys.get("encoding").flatMap(Setting::text),
            keys.get("quoted").flatMap(Setting::bool).orElse(true)));
  }

  private static Optional<String> separator(Setting setting) {
    return setting
        .verbatim()
        .flatMap(
            text ->
                text.length() == 1 && !"\"\r\n".contains(text)
                    ? Optional.of(text)
                    : setting.reject("one character in double quotes, such as \";\" or \"\\t\""));
  }

  private static <E extends Enum<E>> ImmutableMap<String, E> spellings(E[] constants) {
    return Maps.uniqueIndex(List.of(constants), each -> Ascii.toLowerCase(each.name()));
  }
}
