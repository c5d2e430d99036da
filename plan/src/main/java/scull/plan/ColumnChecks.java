package scull.plan;

import com.google.common.math.LongMath;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.Wording;
import scull.plan.model.Feed;
import scull.plan.model.Model;
import scull.plan.spec.ColumnSpec;
import scull.plan.spec.ColumnSpec.Encode;
import scull.plan.spec.JobSpec;

/** Checks {@code columns} in job.yaml against the feeds that they fill. */
final class ColumnChecks {
  static final DiagnosticType UNKNOWN_FEED =
      DiagnosticType.error(
          "unknown-feed",
          "columns has settings for \"%s\", which is no feed of the program",
          "%2$s; a key names a feed, and \"from\" its column");
  static final DiagnosticType MISFIT =
      DiagnosticType.error("column-misfit", "feed \"%s\" %s", "%3$s");

  private record Misfit(String problem, String remedy) {}

  private ColumnChecks() {}

  static void check(JobSpec spec, List<Model> models, Diagnostics diagnostics) {
    Map<String, Feed> feeds = new LinkedHashMap<>();
    models.forEach(model -> model.feeds().forEach(feed -> feeds.put(feed.name(), feed)));
    spec.columns().keySet().stream()
        .filter(name -> !feeds.containsKey(name))
        .limit(Wording.MOST_SUGGESTIONS)
        .forEach(
            name ->
                diagnostics.report(
                    UNKNOWN_FEED
                        .with(name, Wording.suggestion(name, feeds.keySet()))
                        .at(spec.location("columns", name))));
    for (Feed feed : feeds.values()) {
      Optional.ofNullable(spec.columns().get(feed.name()))
          .flatMap(column -> misfit(feed, column))
          .map(it -> MISFIT.with(feed.name(), it.problem(), it.remedy()))
          .ifPresent(error -> diagnostics.report(error.at(spec.location("columns", feed.name()))));
    }
  }

  private static Optional<Misfit> misfit(Feed feed, ColumnSpec column) {
    DataType type = feed.type().dataType();
    boolean isFloat = List.of(DataType.FLOAT16, DataType.FLOAT32, DataType.FLOAT64).contains(type);
    if (isFloat && (column.encodes(Encode.HASH) || column.encodes(Encode.BUCKETS))) {
      return Optional.of(
          new Misfit(
              "is " + type.label() + ", so it cannot hold ids",
              "declare it as int64, or remove \"encode\""));
    }
    if (!isFloat && !column.transform().isEmpty()) {
      return Optional.of(
          new Misfit(
              "is " + type.label() + ", and a transform gives fractions",
              "declare it as float32, or make ids of the numbers with \"encode: buckets\""));
    }
    if (feed.limit().isPresent() && column.size().orElse(0L) > feed.limit().getAsLong()) {
      return Optional.of(
          new Misfit(
              "has a \"size\" above the " + feed.limit().getAsLong() + " rows of its table",
              "remove \"size\", and it is taken from the table"));
    }
    long pad = column.pad().orElse(0L);
    if (feed.limit().isPresent() && (pad < 0 || pad >= feed.limit().getAsLong())) {
      return Optional.of(
          new Misfit(
              "has a \"pad\" outside the " + feed.limit().getAsLong() + " rows of its table",
              "pad with the id of a row, such as 0"));
    }
    List<Long> shape = feed.type().shape();
    long width = shape.stream().skip(1).reduce(1L, LongMath::saturatedMultiply);
    boolean isFixed = feed.type().lodLevel() == 0 && shape.stream().skip(1).allMatch(n -> n > 0);
    if (isFixed && column.from().size() > width && column.split().isEmpty()) {
      return Optional.of(
          new Misfit(
              "has the shape " + shape + ", but " + column.from().size() + " columns",
              "list " + width + " under \"from\", or change the model"));
    }
    return Optional.empty();
  }
}
