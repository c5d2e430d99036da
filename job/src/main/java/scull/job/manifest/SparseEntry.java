package scull.job.manifest;

import static scull.job.json.Json.object;

import java.util.Map;
import java.util.Optional;
import scull.ir.limit.Limit;
import scull.job.json.Fields;
import scull.plan.ServerRule;
import scull.plan.facts.Holding;
import scull.plan.facts.RowFormat;
import scull.plan.facts.RuleKind;
import scull.plan.spec.TableSpec;

/**
 * A table of rows on the servers.
 *
 * @param unreadRow the padding row, if every lookup pads with it
 * @param rule present if the servers apply the optimizer
 * @param format present if rows hold the state of an optimizer that trainers run
 * @param seed the program that fills it at launch
 */
public record SparseEntry(
    int id,
    String name,
    long rows,
    int width,
    boolean bounded,
    Optional<Long> unreadRow,
    int shards,
    TableSpec.Accessor accessor,
    Holding holding,
    Optional<ServerRule> rule,
    Optional<RowFormat> format,
    Optional<String> seed,
    boolean evicts) {
  static SparseEntry read(Fields table) {
    Holding holding = table.constant("holding", Holding.class);
    return new SparseEntry(
        table.index("id"),
        table.text("name"),
        table.integer("rows"),
        table.count("width", Limit.ROW_WIDTH),
        table.flag("bounded"),
        table.optional("unread_row", Fields::integer),
        table.count("shards", Limit.SHARDS),
        table.constant("accessor", TableSpec.Accessor.class),
        holding,
        holding.serversApplyOptimizer()
            ? Optional.of(rule(table.object("rule")))
            : Optional.empty(),
        holding == Holding.ROW_STATE
            ? Optional.of(RowFormats.read(table.object("format"), table.count("width")))
            : Optional.empty(),
        table.optional("seed", Manifests::path),
        table.flag("evicts"));
  }

  private static ServerRule rule(Fields rule) {
    double rate = rule.number("rate");
    return switch (rule.constant("name", RuleKind.class)) {
      case SGD -> new ServerRule.Sgd(rate);
      case ADAGRAD -> new ServerRule.Adagrad(rate);
      case ADAM ->
          new ServerRule.Adam(
              rate, rule.number("beta1"), rule.number("beta2"), rule.number("epsilon"));
    };
  }

  public Optional<RuleKind> ruleKind() {
    return rule.map(ServerRule::kind);
  }

  /** The values of a row on the servers. */
  public int storedWidth() {
    return format.map(found -> (int) found.storedWidth(width)).orElse(width);
  }

  /** Whether the counts of shows and clicks are the first columns of a row on the wire. */
  public boolean sendsCounts() {
    return format
        .map(found -> found.counting().travels())
        .orElse(accessor == TableSpec.Accessor.CTR);
  }

  public Map<String, Object> json() {
    return object(
        "id",
        id,
        "name",
        name,
        "rows",
        rows,
        "width",
        width,
        "bounded",
        bounded,
        "unread_row",
        unreadRow,
        "shards",
        shards,
        "accessor",
        accessor,
        "holding",
        holding,
        "rule",
        rule.map(SparseEntry::json)
            .or(() -> Optional.of(object("name", "geo")).filter(geo -> format.isEmpty())),
        "format",
        format.map(RowFormats::json),
        "seed",
        seed,
        "evicts",
        evicts);
  }

  private static Map<String, Object> json(ServerRule rule) {
    Map<String, Object> fields = object("name", rule.kind(), "rate", rule.rate());
    if (rule instanceof ServerRule.Adam adam) {
      fields.putAll(
          object("beta1", adam.beta1(), "beta2", adam.beta2(), "epsilon", adam.epsilon()));
    }
    return fields;
  }
}
