package scull.job.manifest;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static scull.job.json.Json.object;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.Lists;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.job.json.Fields;
import scull.plan.metric.Metric;
import scull.plan.model.FeedTables;
import scull.plan.spec.ColumnSpec;
import scull.plan.spec.CsvSpec;

/**
 * What a program reads and what it is judged by, on either runtime.
 *
 * @param lossSums whether the loss is a sum over the batch, and not a mean
 * @param fetches what it predicts, unless the user asks for something else
 */
public record ModelEntry(
    String program,
    Optional<String> loss,
    boolean lossSums,
    boolean feedsOrdered,
    List<Feed> feeds,
    Optional<CsvSpec> csv,
    List<Metric> metrics,
    ImmutableList<String> fetches) {
  /**
   * One slot of the data.
   *
   * @param limit what its integers must stay below
   * @param rows those of the smallest table that it indexes
   */
  public record Feed(
      String name,
      String dtype,
      List<Long> shape,
      int lodLevel,
      Optional<Long> limit,
      Optional<Long> rows,
      FeedTables tables,
      Optional<ColumnSpec> column) {
    static Feed read(Fields feed) {
      return new Feed(
          feed.text("name"),
          feed.text("dtype"),
          feed.integers("shape"),
          feed.index("lod_level"),
          feed.optional("limit", Fields::integer),
          feed.optional("rows", Fields::integer),
          feed.optional("tables", Fields::object).map(Feed::tables).orElse(FeedTables.NONE),
          feed.optional("column", Fields::object).map(ColumnEntries::column));
    }

    private static FeedTables tables(Fields tables) {
      return new FeedTables(
          tables.texts("shared"),
          tables.optional("bound", Fields::integer),
          tables.integers("padding"));
    }

    public Map<String, Object> json() {
      return object(
          "name",
          name,
          "dtype",
          dtype,
          "shape",
          shape,
          "lod_level",
          lodLevel,
          "limit",
          limit,
          "rows",
          rows,
          "tables",
          Optional.of(tables)
              .filter(it -> !it.equals(FeedTables.NONE))
              .map(
                  it ->
                      object("shared", it.shared(), "bound", it.bound(), "padding", it.padding())),
          "column",
          column.map(ColumnEntries::json));
    }
  }

  static ModelEntry read(Fields model) {
    return new ModelEntry(
        model.text("program"),
        model.optional("loss", Fields::text),
        model.flag("loss_sums"),
        model.flag("feeds_ordered"),
        model.each("feeds", Feed::read),
        model.optional("csv", Fields::object).map(ColumnEntries::csv),
        MetricEntries.read(model),
        model.optional("fetches", Fields::texts).orElse(ImmutableList.of()));
  }

  ModelEntry with(List<Metric> others) {
    return new ModelEntry(program, loss, lossSums, feedsOrdered, feeds, csv, others, fetches);
  }

  /** The predictions and the labels of its AUCs. */
  public List<String> ranked() {
    return metrics.stream().flatMap(Metric::ranked).toList();
  }

  public ImmutableList<String> feedNames() {
    return feeds.stream().map(Feed::name).collect(toImmutableList());
  }

  Map<String, Object> json() {
    return object(
        "program",
        program,
        "loss",
        loss,
        "loss_sums",
        lossSums,
        "feeds_ordered",
        feedsOrdered,
        "feeds",
        Lists.transform(feeds, Feed::json),
        "csv",
        csv.map(ColumnEntries::json),
        "metrics",
        Lists.transform(metrics, MetricEntries::json),
        "fetches",
        fetches);
  }
}
