package scull.job.manifest;

import static scull.job.json.Json.object;

import com.google.common.base.Ascii;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.Lists;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import scull.job.json.Fields;
import scull.plan.Verdict;
import scull.plan.facts.Deviation;
import scull.plan.facts.Home;

/**
 * Where a parameter lives, and how faithfully it trains. The sentences are only for people.
 *
 * @param differences a sentence for each deviation
 */
public record VerdictEntry(
    String parameter,
    Home home,
    String reason,
    Verdict.Fidelity fidelity,
    List<String> differences,
    List<Deviation> deviations) {
  public static VerdictEntry of(Verdict verdict) {
    return new VerdictEntry(
        verdict.parameter(),
        verdict.home(),
        verdict.reason(),
        verdict.fidelity(),
        Lists.transform(verdict.differences(), Verdict.Difference::how),
        Lists.transform(verdict.differences(), Verdict.Difference::deviation));
  }

  static VerdictEntry read(Fields verdict) {
    Fields home = verdict.object("lives_in");
    return new VerdictEntry(
        verdict.text("parameter"),
        new Home(home.constant("kind", Home.Kind.class), home.index("number")),
        verdict.text("reason"),
        verdict.constant("verdict", Verdict.Fidelity.class),
        verdict.texts("differences"),
        verdict.each("deviations", VerdictEntry::deviation));
  }

  private static Deviation deviation(Fields deviation) {
    return new Deviation(
        deviation.constant("kind", Deviation.Kind.class),
        deviation.optional("names", Fields::texts).orElse(ImmutableList.of()),
        deviation.has("number")
            ? OptionalDouble.of(deviation.number("number"))
            : OptionalDouble.empty());
  }

  /** As job.json and reports give it. */
  public Map<String, Object> json() {
    return object(
        "parameter",
        parameter,
        "home",
        home.label(),
        "lives_in",
        object("kind", home.kind(), "number", home.number()),
        "reason",
        reason,
        "verdict",
        fidelity,
        "differences",
        differences,
        "deviations",
        deviations.stream().map(VerdictEntry::json).toList());
  }

  static Map<String, Object> json(Deviation deviation) {
    Map<String, Object> fields = object("kind", Ascii.toLowerCase(deviation.kind().name()));
    if (!deviation.names().isEmpty()) {
      fields.put("names", deviation.names());
    }
    deviation.number().ifPresent(number -> fields.put("number", number));
    return fields;
  }
}
