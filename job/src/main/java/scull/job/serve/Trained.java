package scull.job.serve;

import static com.google.common.collect.ImmutableSet.toImmutableSet;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import java.nio.file.Path;
import java.util.Set;
import java.util.function.Supplier;
import scull.job.manifest.JobManifest;
import scull.job.manifest.SparseEntry;
import scull.job.manifest.StoredJob;
import scull.serialization.checkpoint.SavedValue;

/**
 * A checkpoint, as one program of a job sees it.
 *
 * @param gappy the tables to which the job gives only the rows that are in use
 * @param newRows for each table
 */
record Trained(
    Path folder,
    ImmutableMap<String, Supplier<? extends SavedValue>> values,
    ImmutableSet<String> gappy,
    ImmutableMap<String, NewRows> newRows) {
  static Trained of(SavedCheckpoint saved, StoredJob job, JobInput input, Set<String> tables) {
    return new Trained(
        saved.folder(),
        saved.valuesOf(input.index()),
        gappy(job.manifest()),
        NewRows.of(job, input, tables));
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
    return values.containsKey(name);
  }

  SavedValue value(String name) {
    return requireNonNull(values.get(name), name).get();
  }
}
