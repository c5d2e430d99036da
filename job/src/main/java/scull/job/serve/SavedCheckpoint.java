package scull.job.serve;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static com.google.common.collect.ImmutableSet.toImmutableSet;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import com.google.common.collect.Maps;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.job.manifest.CheckpointManifest;
import scull.job.manifest.JobManifest;
import scull.job.manifest.Manifests;
import scull.job.manifest.SparseEntry;
import scull.serialization.checkpoint.SavedFile;
import scull.serialization.checkpoint.SavedValue;

/**
 * A checkpoint whose files are all there, as one program of its job sees it.
 *
 * @param tensors the program's own state, and else the weights
 * @param gappy the tables to which the job gives only the rows that are in use
 */
record SavedCheckpoint(
    Path folder,
    ImmutableMap<String, SavedFile> tensors,
    ImmutableMap<String, SavedValue.Sharded> tables,
    ImmutableSet<String> gappy,
    Optional<SavedFile> encoding) {
  /** What the launcher learnt of the data's columns. An export takes it as it is. */
  static final String ENCODING = "encoding.json";

  static final DiagnosticType DELTA =
      DiagnosticType.error(
          "delta-checkpoint",
          "checkpoint %s is a delta, which holds only the rows that changed lately",
          "export a full checkpoint or a base");

  static SavedCheckpoint read(Path folder, JobManifest job, int program) {
    CheckpointManifest manifest = Manifests.checkpoint(folder);
    if (manifest.kind() == CheckpointManifest.Kind.DELTA) {
      throw new UsageException(DELTA.with(folder));
    }
    Function<String, SavedFile> file =
        name -> {
          CheckpointManifest.Listed listed = requireNonNull(manifest.files().get(name));
          return new SavedFile(folder, name, listed.size(), listed.checksum());
        };
    manifest.files().keySet().stream().map(file).forEach(SavedFile::requireWhole);
    Map<String, String> tensors = new LinkedHashMap<>(manifest.weights());
    manifest.states().stream().skip(program).limit(1).forEach(tensors::putAll);
    return new SavedCheckpoint(
        folder,
        ImmutableMap.copyOf(Maps.transformValues(tensors, file::apply)),
        ImmutableMap.copyOf(
            Maps.transformValues(
                manifest.tables(),
                table ->
                    new SavedValue.Sharded(
                        table.layout(),
                        table.shards().stream().map(file).collect(toImmutableList()),
                        table.untrained(),
                        0))),
        gappy(job),
        Optional.of(ENCODING).filter(manifest.files()::containsKey).map(file));
  }

  private static ImmutableSet<String> gappy(JobManifest job) {
    return job instanceof JobManifest.Tables tables
        ? tables.sparse().stream()
            .filter(
                table ->
                    table.holding().trainersPullRows()
                        && (table.evicts()
                            || (table.format().isPresent()
                                ? !table.bounded() || table.format().get().counting().admits()
                                : table.seed().isEmpty())))
            .map(SparseEntry::name)
            .collect(toImmutableSet())
        : ImmutableSet.of();
  }

  boolean has(String name) {
    return tables.containsKey(name) || tensors.containsKey(name);
  }

  SavedValue value(String name) {
    SavedValue table = tables.get(name);
    return table != null ? table : SavedValue.Tensor.of(requireNonNull(tensors.get(name), name));
  }
}
