package scull.report.html;

import static java.nio.charset.StandardCharsets.UTF_8;
import static scull.report.html.Html.tag;

import com.google.common.collect.Lists;
import com.google.common.io.Resources;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import scull.report.explain.Explanation;
import scull.report.explain.Explanation.Lookups;
import scull.report.explain.Explanation.Parameter;
import scull.report.explain.Explanation.Table;
import scull.report.explain.Folding;

/** An explanation as one page. It has no script, and its policy lets it load nothing. */
public final class Page {
  private static final String FRAME =
      """
      <!DOCTYPE html>
      <html lang="en"><head><meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
      <meta name="viewport" content="width=device-width, initial-scale=1">
      %s
      <style>
      %s</style></head>
      %s
      </html>
      """;

  private Page() {}

  public static String render(Explanation job) {
    Html body =
        tag(
            "body",
            tag("h1", job.job(), tag("span", Folding.shape(job))),
            job.warnings().stream()
                .map(
                    warning ->
                        tag(
                            "div.warning",
                            tag("b", warning.code()),
                            " " + warning.message(),
                            tag("p.note", warning.help()))),
            tag(
                "h2",
                "One step",
                tag(
                    "span",
                    "Thicker arrows carry more bytes. Click an arrow or a group of ops to open it.")),
            new Lanes(job).picture(),
            table(
                "Parameters",
                List.of("Parameters", "Home", "Why there", "Verdict"),
                parameters(job)),
            table(
                "Tables",
                List.of("Table", "Kind", "Layout", "Rule", "Size"),
                Lists.transform(Folding.tables(job), Page::tableRow)),
            table(
                "Lookups",
                List.of("Table", "Pulls", "Why not fused"),
                Lists.transform(Folding.lookups(job), Page::lookupsRow)),
            table(
                "Passes",
                List.of("Role", "Pass", "Ops", "Outcome"),
                Lists.transform(job.passes(), Page::passRow)),
            tag("h2", "Assumptions"),
            tag("ul", job.assumptions().stream().map(line -> tag("li", line))));
    return FRAME.formatted(tag("title", job.job() + " · Scull"), style(), body);
  }

  private static List<List<Object>> parameters(Explanation job) {
    List<List<Object>> rows = new ArrayList<>();
    for (Folding.Row<Parameter> row : Folding.parameters(job)) {
      Parameter first = row.first();
      rows.add(
          List.of(
              Names.list(row.names()),
              tag("span.whole", first.home()),
              first.reason(),
              List.of(
                  tag(
                      first.verdict().equals("exact") ? "span.badge exact" : "span.badge",
                      first.verdict()),
                  first.differences().stream().map(how -> tag("p.note", how)).toList())));
    }
    if (!job.perTrainer().isEmpty()) {
      rows.add(
          List.of(
              Names.list(job.perTrainer()),
              tag("span.whole", "each trainer"),
              "it is state that no optimizer updates, and no server holds",
              ""));
    }
    return rows;
  }

  private static List<Object> tableRow(Folding.Row<Table> row) {
    Table table = row.first();
    return List.of(
        Names.list(row.names()),
        table.kind(),
        table.layout(),
        table.rule(),
        tag("span.whole", Folding.bytes(table.bytes()) + (row.names().size() > 1 ? " each" : "")));
  }

  private static List<Object> lookupsRow(Folding.Row<Lookups> row) {
    List<String> reasons = row.first().reasons();
    return List.of(
        Names.list(row.names()),
        tag("span.whole", Folding.pulls(row.first())),
        reasons.isEmpty()
            ? tag("p.note", "one pull serves all")
            : reasons.stream().map(why -> tag("p", why)).toList());
  }

  private static List<Object> passRow(Explanation.Saving saving) {
    return List.of(saving.role(), saving.pass().name(), saving.ops(), saving.outcome());
  }

  private static List<Html> table(String title, List<String> headings, List<List<Object>> rows) {
    return rows.isEmpty()
        ? List.of()
        : List.of(
            tag("h2", title),
            tag(
                "div.scroll",
                tag(
                    "table",
                    tag("tr", headings.stream().map(heading -> tag("th", heading))),
                    rows.stream()
                        .map(row -> tag("tr", row.stream().map(cell -> tag("td", cell)))))));
  }

  private static String style() {
    try {
      return Resources.toString(Resources.getResource(Page.class, "page.css"), UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
