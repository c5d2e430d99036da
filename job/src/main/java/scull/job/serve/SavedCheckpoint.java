package scull.job.serve;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.job.manifest.CheckpointManifest;
import scull.job.manifest.Manifests;
import scull.serialization.checkpoint.SavedFile;
import scull.serialization.checkpoint.SavedValue;

/** A checkpoint whose files are all there, with the base and the deltas beneath it. */
final class SavedCheckpoint {
  /** What the launcher learnt of the data's columns. An export takes it as it is. */
  static final String ENCODING = "encoding.json";

  static final DiagnosticType NO_PARENT =
      DiagnosticType.error(
          "delta-parent",
          "%s holds only the changes since %s, which %s",
          "put that checkpoint back: a base and its deltas move together");

  private record Link(Path folder, CheckpointManifest manifest) {}

  private final Path folder;
  private final CheckpointManifest manifest;
  private final Optional<SavedCheckpoint> parent;
  private final Map<String, Supplier<SavedValue.Tensor>> weights = new LinkedHashMap<>();
  private final Map<String, SavedValue.Sharded> tables = new LinkedHashMap<>();

  private SavedCheckpoint(Link link, Optional<SavedCheckpoint> parent) {
    this.folder = link.folder();
    this.manifest = link.manifest();
    this.parent = parent;
    manifest.files().keySet().forEach(name -> file(name).requireWhole());
    manifest.weights().forEach((name, file) -> weights.put(name, () -> tensor(file)));
    manifest
        .tables()
        .forEach(
            (name, table) ->
                tables.put(
                    name,
                    new SavedValue.Sharded(
                        table.layout(),
                        files(table.rows().shards()),
                        ImmutableList.of(),
                        table.rows().untrained(),
                        table.rows().declared().orElse(0L))));
    parent.ifPresent(this::applyChanges);
  }

  static SavedCheckpoint read(Path folder) {
    Deque<Link> chain = new ArrayDeque<>(List.of(new Link(folder, Manifests.checkpoint(folder))));
    while (chain.getFirst().manifest().parent().isPresent()) {
      chain.addFirst(parentOf(chain.getFirst()));
    }
    Optional<SavedCheckpoint> latest = Optional.empty();
    for (Link link : chain) {
      latest = Optional.of(new SavedCheckpoint(link, latest));
    }
    return latest.orElseThrow();
  }

  private static Link parentOf(Link child) {
    CheckpointManifest.Parent named = child.manifest().parent().orElseThrow();
    Path folder = child.folder().resolve(named.folder());
    try {
      if (Files.exists(folder.resolve(Manifests.CHECKPOINT_FILE))) {
        Link parent = new Link(folder.toRealPath(), Manifests.checkpoint(folder));
        if (parent.manifest().checksum().equals(named.checksum())) {
          return parent;
        }
        throw new UsageException(
            NO_PARENT.with(child.folder(), parent.folder(), "is now another checkpoint"));
      }
    } catch (IOException e) {
      throw new UsageException(NO_PARENT.with(child.folder(), folder, "cannot be read"));
    }
    throw new UsageException(NO_PARENT.with(child.folder(), folder.normalize(), "is missing"));
  }

  private void applyChanges(SavedCheckpoint before) {
    manifest
        .weightChanges()
        .forEach(
            (name, change) -> {
              Supplier<SavedValue.Tensor> earlier = inherited(before.weights, name);
              weights.put(
                  name, () -> earlier.get().with(tensor(change.rows()), tensor(change.values())));
            });
    manifest
        .tableChanges()
        .forEach(
            (name, change) ->
                tables.put(
                    name,
                    inherited(before.tables, name)
                        .with(
                            new SavedValue.Changes(
                                files(change.rows().shards()), tensor(change.removed())),
                            change.rows().untrained(),
                            change.rows().declared().orElse(0L))));
  }

  private <T> T inherited(Map<String, T> values, String name) {
    T value = values.get(name);
    if (value == null) {
      throw new UsageException(
          NO_PARENT.with(folder, parent.orElseThrow().folder, "has no \"" + name + '"'));
    }
    return value;
  }

  Path folder() {
    return folder;
  }

  CheckpointManifest manifest() {
    return manifest;
  }

  Optional<SavedCheckpoint> parent() {
    return parent;
  }

  Optional<SavedFile> encoding() {
    return Optional.of(ENCODING).filter(manifest.files()::containsKey).map(this::file);
  }

  /** The weights and the tables. A tensor's header is read when it is asked for. */
  ImmutableMap<String, Supplier<? extends SavedValue>> values() {
    return ImmutableMap.<String, Supplier<? extends SavedValue>>builder()
        .putAll(weights)
        .putAll(
            Maps.<String, SavedValue.Sharded, Supplier<SavedValue>>transformValues(
                tables, table -> () -> table))
        .buildKeepingLast();
  }

  /** The same with one program's own state, which takes precedence. */
  ImmutableMap<String, Supplier<? extends SavedValue>> valuesOf(int program) {
    ImmutableMap.Builder<String, Supplier<? extends SavedValue>> all = ImmutableMap.builder();
    all.putAll(values());
    manifest.programs().stream()
        .skip(program)
        .limit(1)
        .forEach(own -> own.state().forEach((name, file) -> all.put(name, () -> tensor(file))));
    return all.buildKeepingLast();
  }

  SavedFile file(String name) {
    CheckpointManifest.Listed listed = requireNonNull(manifest.files().get(name));
    return new SavedFile(folder, name, listed.size(), listed.checksum());
  }

  private ImmutableList<SavedFile> files(List<String> names) {
    return names.stream().map(this::file).collect(toImmutableList());
  }

  private SavedValue.Tensor tensor(String name) {
    return SavedValue.Tensor.of(file(name));
  }
}
