package scull.report.serve;

import static java.util.stream.Collectors.joining;

import java.nio.file.Path;
import scull.ir.diagnostic.Wording;
import scull.job.json.Json;
import scull.job.serve.Export;

/** What {@code scull export} says of the files that it wrote. */
public record ExportSummary(Export.Written written) {
  public String text() {
    return String.format(
        "Wrote %s\n  feeds: %s\n  fetches: %s\n",
        written.files().stream().map(Path::toString).collect(joining(", ")),
        Wording.list(written.feeds()),
        Wording.list(written.fetches()));
  }

  public String json() {
    return Json.write(written.manifest());
  }
}
