package scull.job.manifest;

import static scull.job.json.Json.object;

import com.google.common.base.Ascii;
import com.google.common.collect.ImmutableMap;
import com.google.common.primitives.Doubles;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import scull.job.json.Fields;
import scull.plan.facts.Deviation;
import scull.plan.facts.Holding;
import scull.plan.facts.Home;

/** Derives the facts that a job.json of format version 1 holds only as words. */
final class Version1 {
  private static final String NUMBER = "(-?[\\d.]+(?:E-?\\d+)?)";
  private static final Pattern OTHER_RULE = Pattern.compile("apply (\\S+) in place of (\\S+)");
  private static final Pattern HOME = Pattern.compile("(\\D*)(\\d{1,9})(\\D*)");

  private static final ImmutableMap<Pattern, Deviation.Kind> WITH_NUMBER =
      ImmutableMap.of(
          Pattern.compile("use " + NUMBER + " in place of the variable"),
          Deviation.Kind.FIXED_CONSTANT,
          Pattern.compile("its rate at " + NUMBER),
          Deviation.Kind.FIXED_RATE);

  /** The first words that a sentence contains decide. */
  private static final ImmutableMap<String, Deviation.Kind> WORDS =
      ImmutableMap.<String, Deviation.Kind>builder()
          .put("the servers' Adam ", Deviation.Kind.SERVERS_ADAM)
          .put("the servers' Adagrad ", Deviation.Kind.SERVERS_ADAGRAD)
          .put("weight decay", Deviation.Kind.WEIGHT_DECAY)
          .put("keys are admitted", Deviation.Kind.ADMISSION)
          .put("columns 0 and 1 count", Deviation.Kind.COUNT_COLUMNS)
          .put("entry is not applied", Deviation.Kind.UNCOUNTED_SHOWS)
          .put(" as zero", Deviation.Kind.UNSEEDED)
          .put("data_norm's statistics", Deviation.Kind.ACCUMULATED_STATISTICS)
          .put("rows that are evicted", Deviation.Kind.EVICTION)
          .put("takes only keys below", Deviation.Kind.FEWER_KEYS)
          .put("also moves rows", Deviation.Kind.ABSENT_ROWS)
          .put("the rate stays at", Deviation.Kind.SCHEDULE)
          .put("the rate follows each trainer", Deviation.Kind.SCHEDULE)
          .put("several stages push", Deviation.Kind.STEP_COUNT)
          .put("the communicator", Deviation.Kind.STEP_COUNT)
          .put("on Paddle 1.8.5", Deviation.Kind.OLDER_KERNEL)
          .put("every row exists", Deviation.Kind.ENTRY_IGNORED)
          .buildOrThrow();

  private Version1() {}

  /** The same job, with the further keys of version 2. */
  static Fields upgrade(Fields job) {
    Map<String, Object> upgraded = new LinkedHashMap<>(job.values());
    upgraded.remove("written_by");
    upgraded.put("verdicts", job.each("verdicts", Version1::verdict));
    if (job.has("sparse_tables")) {
      upgraded.put("sparse_tables", job.each("sparse_tables", Version1::table));
    }
    return new Fields(job.file(), job.place(), upgraded, job.damage());
  }

  private static Map<String, Object> verdict(Fields verdict) {
    Home home = home(verdict.text("home")).orElseThrow(() -> verdict.wrong("home", "a home"));
    Map<String, Object> upgraded = new LinkedHashMap<>(verdict.values());
    upgraded.put(
        "lives_in",
        object("kind", Ascii.toLowerCase(home.kind().name()), "number", (long) home.number()));
    upgraded.put(
        "reason", verdict.optional("reason", Fields::text).orElse("the job does not record why"));
    upgraded.put(
        "deviations",
        verdict.texts("differences").stream()
            .map(Version1::deviation)
            .map(VerdictEntry::json)
            .toList());
    return upgraded;
  }

  /** A geo table has "geo" in the place of its rule's name. */
  private static Map<String, Object> table(Fields table) {
    Holding holding =
        table.object("rule").text("name").equals("geo")
            ? Holding.TRAINER_COPY
            : Holding.SERVER_RULE;
    Map<String, Object> upgraded = new LinkedHashMap<>(table.values());
    upgraded.put("holding", Ascii.toLowerCase(holding.name()));
    return upgraded;
  }

  /** The deviation that one of a verdict's sentences describes. */
  private static Deviation deviation(String sentence) {
    Matcher rule = OTHER_RULE.matcher(sentence);
    if (rule.find()) {
      return Deviation.otherRule(rule.group(1), rule.group(2));
    }
    for (Map.Entry<Pattern, Deviation.Kind> entry : WITH_NUMBER.entrySet()) {
      Matcher found = entry.getKey().matcher(sentence);
      Double number = found.find() ? Doubles.tryParse(found.group(1)) : null;
      if (number != null) {
        return Deviation.of(entry.getValue(), number);
      }
    }
    return Deviation.of(
        WORDS.entrySet().stream()
            .filter(entry -> sentence.contains(entry.getKey()))
            .map(Map.Entry::getValue)
            .findFirst()
            .orElse(Deviation.Kind.UNNAMED));
  }

  /** Empty if the words name no home. */
  private static Optional<Home> home(String words) {
    Matcher parts = HOME.matcher(words);
    if (!parts.matches()) {
      return Optional.of(Home.EACH_TRAINER).filter(home -> words.equals("each trainer"));
    }
    return Optional.ofNullable(
            switch (parts.group(1) + "#" + parts.group(3)) {
              case "sparse table #" -> Home.Kind.SPARSE_TABLE;
              case "geo table #" -> Home.Kind.GEO_TABLE;
              case "dense table #" -> Home.Kind.DENSE_TABLE;
              case "summary table #" -> Home.Kind.SUMMARY_TABLE;
              case "server #" -> Home.Kind.SERVER;
              case "# slices" -> Home.Kind.SLICES;
              default -> null;
            })
        .map(kind -> new Home(kind, Integer.parseInt(parts.group(2))));
  }
}
