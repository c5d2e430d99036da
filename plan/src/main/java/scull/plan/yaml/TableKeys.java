package scull.plan.yaml;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import java.util.stream.Stream;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.limit.Limit;
import scull.plan.facts.RuleKind;
import scull.plan.spec.Entry;
import scull.plan.spec.JobSpec;
import scull.plan.spec.TableSpec;
import scull.plan.spec.TableSpec.Accessor;
import scull.plan.spec.TableSpec.Eviction;
import scull.plan.spec.TableSpec.Placement;

/** Reads {@code tables}, and Fleet's {@code local_sparse} and {@code remote_sparse}. */
final class TableKeys {
  private static final DiagnosticType ENTRY_KINDS =
      DiagnosticType.error(
          "config-entry",
          "%s must be of exactly one kind",
          "state probability, or count_filter, or both show and click");

  private static final int MOST_SHARDS = Math.toIntExact(Limit.SHARDS.most());
  private static final ImmutableMap<String, Placement> PLACEMENTS =
      ImmutableMap.of("server", Placement.SERVER, "trainer", Placement.TRAINER);
  private static final ImmutableMap<String, Accessor> ACCESSORS =
      ImmutableMap.of(
          "sparse", Accessor.SPARSE,
          "ctr", Accessor.CTR,
          "SparseAccessor", Accessor.SPARSE,
          "CtrCommonAccessor", Accessor.CTR);
  private static final ImmutableMap<String, RuleKind> RULES =
      ImmutableMap.of(
          "sgd", RuleKind.SGD,
          "adam", RuleKind.ADAM,
          "adagrad", RuleKind.ADAGRAD,
          "SparseNaiveSGDRule", RuleKind.SGD,
          "SparseAdamSGDRule", RuleKind.ADAM,
          "StdAdaGradSGDRule", RuleKind.ADAGRAD);

  private TableKeys() {}

  /** A placement, and the setting that asks for it. */
  private record Request(Placement placement, Setting source) {}

  static void read(Mapping keys, JobSpec.Builder job) {
    ImmutableList<Setting> tables =
        keys.get("tables").map(Setting::entries).orElse(ImmutableList.of());
    Map<String, Request> requests = new LinkedHashMap<>();
    keys.get("local_sparse").ifPresent(list -> requestAll(list, Placement.TRAINER, requests));
    keys.get("remote_sparse").ifPresent(list -> requestAll(list, Placement.SERVER, requests));
    for (Setting table : tables) {
      table
          .mapping(settings -> Optional.of(table(table.key(), settings, requests)))
          .ifPresent(spec -> job.table(table.key(), spec));
      requests.remove(table.key());
    }
    ImmutableMap.copyOf(requests)
        .forEach(
            (name, request) ->
                job.table(name, table(name, Mapping.empty(request.source()), requests)));
  }

  private static void requestAll(Setting list, Placement placement, Map<String, Request> requests) {
    for (Setting item : list.items().orElse(ImmutableList.of())) {
      item.text().ifPresent(name -> request(name, new Request(placement, item), requests));
    }
  }

  private static void request(String table, Request request, Map<String, Request> requests) {
    request.source().locateAs("tables", table);
    request.source().locateAs("tables", table, "placement");
    Request earlier = requests.putIfAbsent(table, request);
    if (earlier != null && earlier.placement() != request.placement()) {
      request.source().reportConflictWith(earlier.source());
    }
  }

  private static TableSpec table(String name, Mapping keys, Map<String, Request> requests) {
    keys.get("placement")
        .flatMap(setting -> setting.choice(PLACEMENTS).map(place -> new Request(place, setting)))
        .ifPresent(request -> request(name, request, requests));
    return new TableSpec(
        Optional.ofNullable(requests.get(name)).map(Request::placement),
        keys.get("bounded").flatMap(Setting::bool),
        integer(keys, "width", 1, Integer.MAX_VALUE),
        keys.get("seed").flatMap(Setting::bool),
        keys.get("accessor").flatMap(accessor -> accessor.choice(ACCESSORS)),
        keys.get("rule").flatMap(rule -> rule.choice(RULES)),
        keys.number("learning_rate", Interval.NOT_NEGATIVE)
            .map(OptionalDouble::of)
            .orElse(OptionalDouble.empty()),
        integer(keys, "shards", 1, MOST_SHARDS),
        integer(keys, "embedx_threshold", 0, Integer.MAX_VALUE),
        keys.get("eviction").flatMap(eviction -> eviction.mapping(TableKeys::eviction)),
        keys.get("entry").flatMap(entry -> entry.mapping(kinds -> entry(entry, kinds))));
  }

  private static Optional<Eviction> eviction(Mapping keys) {
    return Optional.of(
        new Eviction(
            integer(keys, "after_unseen_epochs", 0, Integer.MAX_VALUE),
            keys.number("below_score", Interval.NOT_NEGATIVE).orElse(0.0),
            keys.number("decay", Interval.FRACTION).orElse(1.0)));
  }

  private static Optional<Entry> entry(Setting entry, Mapping keys) {
    Optional<Setting> probability = keys.get("probability");
    Optional<Setting> count = keys.get("count_filter");
    Optional<Setting> click = keys.get("click");
    Optional<Setting> showOrClick = keys.get("show").or(() -> click);
    if (Stream.of(probability, count, showOrClick).filter(Optional::isPresent).count() != 1) {
      entry.report(ENTRY_KINDS.with(entry.name()));
      return Optional.empty();
    }
    if (probability.isPresent()) {
      return probability.get().number(Interval.FRACTION).map(Entry.Probability::new);
    }
    if (count.isPresent()) {
      return count.get().integer(0, Integer.MAX_VALUE).map(Entry.CountFilter::new);
    }
    Optional<String> shows = keys.require("show").flatMap(Setting::text);
    Optional<String> clicks = keys.require("click").flatMap(Setting::text);
    return shows.flatMap(show -> clicks.map(name -> new Entry.ShowClick(show, name)));
  }

  private static OptionalInt integer(Mapping keys, String key, int least, int most) {
    return keys.integer(key, least, most).map(OptionalInt::of).orElse(OptionalInt.empty());
  }
}
