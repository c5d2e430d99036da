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
 * What export and inspect need of checkpoint.json, which only the launcher writes. Every file that
 * it names is among {@code files}.
 *
 * @param checksum the SHA-256 of the manifest, and so of everything
 * @param finished whether it was saved at the end of a run
 * @param parent only a delta has one, and changes
 * @param weights by name, the tensor file
 */
public record CheckpointManifest(
    String checksum,
    Kind kind,
    boolean finished,
    Optional<Parent> parent,
    Map<String, String> weights,
    Map<String, Table> tables,
    Map<String, WeightChange> weightChanges,
    Map<String, TableChange> tableChanges,
    List<Program> programs,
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

  /** The checkpoint that a delta builds on. */
  public record Parent(String folder, String checksum) {}

  /**
   * @param state by name, the tensor file of what trainer 0 holds beside the weights
   */
  public record Program(long steps, Map<String, String> state) {}

  /**
   * @param declared empty if keys have no bound. The first release did not say.
   */
  public record Rows(
      List<String> shards, Optional<Long> declared, Optional<UntrainedRows> untrained) {}

  /**
   * A table that the servers held.
   *
   * @param state the names of what a row holds of an optimizer
   */
  public record Table(RowLayout layout, List<String> state, Rows rows) {}

  /** The rows that are new or differ, and a tensor file with the keys that are gone. */
  public record TableChange(Rows rows, String removed) {}

  /** Two tensor files: the numbers of some rows, and their new values. */
  public record WeightChange(String rows, String values) {}

  static CheckpointManifest read(Fields manifest, String checksum) {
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
    Kind kind = manifest.has("kind") ? manifest.constant("kind", Kind.class) : Kind.FULL;
    boolean isDelta = kind == Kind.DELTA;
    return new CheckpointManifest(
        checksum,
        kind,
        manifest.optional("finished", Fields::flag).orElse(true),
        isDelta ? Optional.of(parent(manifest.object("parent"))) : Optional.empty(),
        manifest.named("weights", file),
        manifest.named("tables", (tables, name) -> table(tables.object(name), files)),
        isDelta
            ? manifest.named(
                "weight_changes",
                (all, name) ->
                    new WeightChange(
                        file.apply(all.object(name), "rows"),
                        file.apply(all.object(name), "values")))
            : Map.of(),
        isDelta
            ? manifest.named(
                "table_changes",
                (all, name) ->
                    new TableChange(
                        rows(all.object(name), files), file.apply(all.object(name), "removed")))
            : Map.of(),
        manifest.each(
            "programs",
            program ->
                new Program(
                    program.optional("steps", Fields::size).orElse(0L),
                    program.named("state", file))),
        files);
  }

  private static Parent parent(Fields parent) {
    if (parent.text("folder").contains("\0")) {
      throw parent.wrong("folder", "a path");
    }
    return new Parent(parent.text("folder"), parent.text("checksum"));
  }

  private static Table table(Fields table, Map<String, Listed> files) {
    RuleKind rule = table.constant("rule", RuleKind.class);
    RowLayout layout =
        RowLayouts.of(
            table.count("width", Limit.ROW_WIDTH),
            table.constant("accessor", TableSpec.Accessor.class) == TableSpec.Accessor.CTR,
            rule);
    List<String> state =
        table.has("state") ? table.each("state", each -> each.text("variable")) : List.of();
    Limit.ROW_WIDTH.require((1L + state.size()) * layout.width(), table.file());
    return new Table(
        new RowLayout(layout.width(), layout.countsShows(), layout.rule(), state.size()),
        rule == RuleKind.SGD ? state : List.of("the state of the servers' " + table.text("rule")),
        rows(table, files));
  }

  private static Rows rows(Fields table, Map<String, Listed> files) {
    String folder = table.text("folder");
    return new Rows(
        IntStream.range(0, table.count("shards", Limit.SHARDS))
            .mapToObj(shard -> String.format(Locale.ROOT, "%s/part-000-%05d", folder, shard))
            .map(name -> listed(files, name, table, "folder"))
            .toList(),
        table.optional("rows", Fields::size),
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
