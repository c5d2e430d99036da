package scull.job.manifest;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import scull.ir.limit.Limit;
import scull.job.json.Fields;
import scull.plan.facts.RuleKind;
import scull.plan.spec.TableSpec;
import scull.serialization.checkpoint.RowLayout;
import scull.serialization.checkpoint.UntrainedRows;

/**
 * What an export needs of checkpoint.json, which only the launcher writes. Every file that it names
 * is among {@code files}.
 *
 * @param weights by name, the tensor file
 * @param states by program, the same for what trainer 0 holds beside the weights
 */
public record CheckpointManifest(
    Kind kind,
    Map<String, String> weights,
    Map<String, Table> tables,
    List<Map<String, String>> states,
    Map<String, Listed> files) {
  /** A delta holds only the changes since its parent. The others hold everything. */
  public enum Kind {
    FULL,
    BASE,
    DELTA
  }

  /**
   * @param checksum SHA-256, which the earliest checkpoints lack
   */
  public record Listed(long size, Optional<String> checksum) {}

  /** The rows of a table that the servers held. */
  public record Table(RowLayout layout, List<String> shards, Optional<UntrainedRows> untrained) {}

  static CheckpointManifest read(Fields manifest) {
    Optional<Fields> checksums = manifest.optional("checksums", Fields::object);
    Map<String, Listed> files =
        manifest.named(
            "files",
            (sizes, name) ->
                new Listed(
                    sizes.size(Manifests.inside(sizes, name, name)),
                    checksums.map(sums -> sums.text(name))));
    BiFunction<Fields, String, String> file =
        (owner, key) -> listed(files, owner.text(key), owner, key);
    return new CheckpointManifest(
        manifest.has("kind") ? manifest.constant("kind", Kind.class) : Kind.FULL,
        manifest.named("weights", file),
        manifest.named("tables", (tables, name) -> table(tables.object(name), files)),
        manifest.each("programs", program -> program.named("state", file)),
        files);
  }

  private static Table table(Fields table, Map<String, Listed> files) {
    String folder = table.text("folder");
    RowLayout layout =
        RowLayouts.of(
            table.count("width", Limit.ROW_WIDTH),
            table.constant("accessor", TableSpec.Accessor.class) == TableSpec.Accessor.CTR,
            table.constant("rule", RuleKind.class));
    int states = table.has("state") ? table.each("state", state -> state).size() : 0;
    Limit.ROW_WIDTH.require((1L + states) * layout.width(), table.file());
    return new Table(
        new RowLayout(layout.width(), layout.countsShows(), layout.rule(), states),
        IntStream.range(0, table.count("shards", Limit.SHARDS))
            .mapToObj(shard -> String.format(Locale.ROOT, "%s/part-000-%05d", folder, shard))
            .map(name -> listed(files, name, table, "folder"))
            .toList(),
        table
            .optional("untrained", Fields::object)
            .filter(rows -> rows.flag("bounded"))
            .map(
                rows ->
                    new UntrainedRows(
                        RowFormats.start(rows.object("start")),
                        rows.size("seed"),
                        rows.number("weights"))));
  }

  private static String listed(Map<String, Listed> files, String name, Fields owner, String key) {
    if (!files.containsKey(name)) {
      throw owner.wrong(key, "among its files, which lack " + name);
    }
    return name;
  }
}
