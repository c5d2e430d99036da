package scull.job.serve;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.UsageException;
import scull.ir.limit.Limit;
import scull.job.json.Fields;
import scull.job.manifest.RowLayouts;
import scull.plan.facts.RuleKind;
import scull.serialization.checkpoint.SavedFile;
import scull.serialization.checkpoint.SavedValue;
import scull.serialization.files.InnerPaths;

/**
 * A checkpoint whose files are all there, as one program of its job sees it.
 *
 * @param tensors the program's own state, and else the weights
 */
record SavedCheckpoint(
    Path folder,
    ImmutableMap<String, SavedFile> tensors,
    ImmutableMap<String, SavedValue.Sharded> tables) {
  static final DiagnosticType DELTA =
      DiagnosticType.error(
          "delta-checkpoint",
          "checkpoint %s is a delta, which holds only the rows that changed lately",
          "export a full checkpoint");
  static final DiagnosticType BASE =
      DiagnosticType.warning(
          "base-checkpoint",
          "checkpoint %s is a base, which holds only some rows of its tables; the others will read as zero",
          "export a full checkpoint to predict as the servers did");

  private static final int VERSION = 1;

  static SavedCheckpoint read(Path folder, int program, Diagnostics diagnostics) {
    Fields manifest =
        SavedManifests.ofFolder(
            folder.resolve("checkpoint.json"), "checkpoint", VERSION, "scull run --save");
    switch (manifest.has("kind") ? manifest.text("kind") : "full") {
      case "full" -> {}
      case "base" -> diagnostics.report(BASE.with(folder));
      case "delta" -> throw new UsageException(DELTA.with(folder));
      default -> throw manifest.wrong("kind", "full, base or delta");
    }
    Map<String, SavedFile> files = files(folder, manifest);
    files.values().forEach(SavedFile::requireWhole);

    List<Fields> listings = new ArrayList<>(List.of(manifest.object("weights")));
    manifest.objects("programs").stream()
        .skip(program)
        .limit(1)
        .forEach(entry -> listings.add(entry.object("state")));
    ImmutableMap.Builder<String, SavedFile> tensors = ImmutableMap.builder();
    for (Fields listing : listings) {
      listing
          .keys()
          .forEach(name -> tensors.put(name, listed(files, listing.text(name), manifest)));
    }
    Fields tables = manifest.object("tables");
    return new SavedCheckpoint(
        folder,
        tensors.buildKeepingLast(),
        Maps.toMap(tables.keys(), name -> table(tables.object(name), files)));
  }

  private static Map<String, SavedFile> files(Path folder, Fields manifest) {
    Fields sizes = manifest.object("files");
    Optional<Fields> checksums =
        manifest.has("checksums") ? Optional.of(manifest.object("checksums")) : Optional.empty();
    return Maps.toMap(
        sizes.keys(),
        name -> {
          if (!InnerPaths.staysInside(name)) {
            throw manifest.wrong(name, "a file inside the checkpoint");
          }
          return new SavedFile(
              folder, name, sizes.integer(name), checksums.map(sums -> sums.text(name)));
        });
  }

  private static SavedFile listed(Map<String, SavedFile> files, String name, Fields manifest) {
    return Optional.ofNullable(files.get(name))
        .orElseThrow(() -> manifest.wrong(name, "among its files"));
  }

  private static SavedValue.Sharded table(Fields table, Map<String, SavedFile> files) {
    RuleKind rule =
        RuleKind.labelled(table.text("rule"))
            .orElseThrow(() -> table.wrong("rule", "a rule of the servers"));
    Limit.ROW_WIDTH.require(table.count("width"), table.file());
    Limit.SHARDS.require(table.count("shards"), table.file());
    return new SavedValue.Sharded(
        RowLayouts.of(table.count("width"), table.text("accessor").equals("ctr"), rule),
        IntStream.range(0, table.count("shards"))
            .mapToObj(
                shard ->
                    String.format(Locale.ROOT, "%s/part-000-%05d", table.text("folder"), shard))
            .map(name -> listed(files, name, table))
            .collect(toImmutableList()));
  }

  boolean has(String name) {
    return tables.containsKey(name) || tensors.containsKey(name);
  }

  SavedValue value(String name) {
    SavedValue table = tables.get(name);
    return table != null ? table : SavedValue.Tensor.of(requireNonNull(tensors.get(name), name));
  }
}
