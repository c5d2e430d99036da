package scull.job.serve;

import com.google.common.collect.Lists;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.job.json.Fields;
import scull.job.json.Json;
import scull.job.manifest.ColumnEntries;
import scull.job.manifest.ModelEntry;
import scull.plan.spec.ColumnSpec;
import scull.serialization.checkpoint.SavedFile;

/** The feeds whose encoding a checkpoint has fixed. */
final class EncodedFeeds {
  static final DiagnosticType RENAMED =
      DiagnosticType.error(
          "encoding-changed",
          "these weights were trained with feed \"%s\", and not with \"%s\", whose ids would mean something else to them",
          "restore the feed's name, or use --warm-start with warm_start.rename");
  static final DiagnosticType DAMAGED =
      DiagnosticType.error("damaged-encoding", "%s %s", "copy it again");

  private EncodedFeeds() {}

  /** Under a new name, a feed would get new ids for the rows that it has. */
  static void requireSame(SavedFile encoding, List<ModelEntry.Feed> feeds) {
    Map<String, ColumnSpec> stored = read(encoding);
    List<String> names = Lists.transform(feeds, ModelEntry.Feed::name);
    for (ModelEntry.Feed feed : feeds) {
      if (stored.containsKey(feed.name()) || feed.tables().shared().isEmpty()) {
        continue;
      }
      stored.forEach(
          (name, before) -> {
            if (!names.contains(name) && mayBeRenamed(before, feed.column())) {
              throw new UsageException(RENAMED.with(name, feed.name()));
            }
          });
    }
  }

  private static boolean mayBeRenamed(ColumnSpec before, Optional<ColumnSpec> now) {
    return before.encode().isPresent()
        && before.encode().equals(now.flatMap(ColumnSpec::encode))
        && (before.shared().isEmpty() || !before.shared().equals(now.flatMap(ColumnSpec::shared)));
  }

  private static Map<String, ColumnSpec> read(SavedFile encoding) {
    Fields whole =
        new Fields(
            encoding.name(),
            "",
            Map.of("feeds", Json.readMember(encoding.path(), "feeds")),
            problem -> new UsageException(DAMAGED.with(encoding.path(), problem)));
    return whole.named(
        "feeds", (feeds, name) -> ColumnEntries.column(feeds.object(name).object("column")));
  }
}
