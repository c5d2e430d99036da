package scull.report.serve;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Multiset;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import scull.ir.Op;
import scull.ir.diagnostic.Wording;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.job.json.Json;
import scull.job.serve.Inference;
import scull.plan.SparseTable;

/** What {@code scull infer} says of a test program. */
public record InferenceSummary(Inference inference, Path file) {
  public String text() {
    Multiset<Integer> lookups = lookupsByTable();
    StringBuilder text =
        new StringBuilder(
            String.format(
                "Wrote %s: %s, %s\n  feeds: %s\n  fetches: %s\n",
                file,
                Wording.count(inference.main().allOps().count(), "op"),
                Wording.count(pulls().size(), "pull"),
                Wording.list(inference.usedFeeds()),
                Wording.list(inference.fetches())));
    for (SparseTable table : inference.pulledTables()) {
      text.append(
          String.format(
              Locale.ROOT,
              "  table %d: %s, width %d, %s\n",
              table.id(),
              table.name(),
              table.width(),
              Wording.count(lookups.count(table.id()), "lookup")));
    }
    return text.toString();
  }

  public String json() {
    Multiset<Integer> lookups = lookupsByTable();
    return Json.write(
        Json.object(
            "program", file.toString(),
            "feeds", inference.usedFeeds(),
            "fetches", inference.fetches(),
            "pulls", pulls().size(),
            "tables",
                inference.pulledTables().stream()
                    .map(
                        table ->
                            Json.object(
                                "id",
                                table.id(),
                                "name",
                                table.name(),
                                "width",
                                table.width(),
                                "lookups",
                                lookups.count(table.id())))
                    .toList()));
  }

  private List<Op> pulls() {
    return inference
        .main()
        .allOps()
        .flatMap(op -> Pull.of(op).flatMap(Pull::ofLookups).stream())
        .toList();
  }

  private Multiset<Integer> lookupsByTable() {
    Multiset<Integer> counts = HashMultiset.create();
    pulls().forEach(pull -> counts.add(RemoteOps.tableId(pull), RemoteOps.ids(pull).size()));
    return counts;
  }
}
