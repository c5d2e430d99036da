package scull.job.serve;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import scull.ir.TensorType;
import scull.job.manifest.CheckpointManifest;
import scull.job.manifest.Manifests;
import scull.serialization.checkpoint.SavedFile;
import scull.serialization.checkpoint.SavedValue;

/**
 * What a checkpoint holds. Gathering it checks every file of its own against its checksum.
 *
 * @param parent of a delta
 */
public record CheckpointFacts(
    Path folder,
    CheckpointManifest manifest,
    Optional<Path> parent,
    List<Weight> weights,
    List<Table> tables) {
  /** A weight that is saved as one tensor. */
  public record Weight(String name, TensorType type) {}

  /**
   * A table that servers held.
   *
   * @param declared empty if its keys have no bound, or the checkpoint does not say
   * @param saved the rows in this folder
   * @param removed present if those are only the changes since the parent
   * @param state the names of what its rows hold of an optimizer, or that of the servers' rule
   */
  public record Table(
      String name,
      int width,
      Optional<Long> declared,
      long saved,
      Optional<Long> removed,
      List<String> state) {}

  public static boolean isCheckpoint(Path folder) {
    return Files.exists(folder.resolve(Manifests.CHECKPOINT_FILE));
  }

  public static CheckpointFacts of(Path folder) {
    SavedCheckpoint checkpoint = SavedCheckpoint.read(folder);
    List<Weight> weights = new ArrayList<>();
    List<Table> tables = new ArrayList<>();
    Set<String> unread = new HashSet<>(checkpoint.manifest().files().keySet());
    checkpoint
        .values()
        .forEach(
            (name, supplier) -> {
              SavedValue value = supplier.get();
              if (value instanceof SavedValue.Sharded table) {
                tables.add(table(name, table, checkpoint, unread));
              } else {
                weights.add(new Weight(name, ((SavedValue.Tensor) value).type()));
              }
            });
    unread.stream().sorted().map(checkpoint::file).forEach(CheckpointFacts::lines);
    return new CheckpointFacts(
        folder,
        checkpoint.manifest(),
        checkpoint.parent().map(SavedCheckpoint::folder),
        weights,
        tables);
  }

  public long bytes() {
    return manifest.files().values().stream().mapToLong(CheckpointManifest.Listed::size).sum();
  }

  private static Table table(
      String name, SavedValue.Sharded table, SavedCheckpoint checkpoint, Set<String> unread) {
    Optional<SavedValue.Changes> changes = table.changes().stream().findFirst();
    List<SavedFile> shards = changes.map(SavedValue.Changes::shards).orElse(table.shards());
    shards.forEach(shard -> unread.remove(shard.name()));
    SavedCheckpoint whole = checkpoint;
    while (!whole.manifest().tables().containsKey(name)) {
      whole = whole.parent().orElseThrow();
    }
    return new Table(
        name,
        table.layout().width(),
        Optional.of(table.rows()).filter(rows -> rows > 0),
        shards.stream().mapToLong(CheckpointFacts::lines).sum(),
        changes.map(each -> each.removed().type().elements().orElseThrow()),
        Optional.ofNullable(whole.manifest().tables().get(name)).orElseThrow().state());
  }

  @CanIgnoreReturnValue
  private static long lines(SavedFile file) {
    long count = 0;
    byte[] block = new byte[1 << 16];
    try (InputStream in = file.open(bytes -> {})) {
      for (int length; (length = in.read(block)) >= 0; ) {
        for (int at = 0; at < length; at++) {
          count += block[at] == '\n' ? 1 : 0;
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return count;
  }
}
