package scull.job.serve;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Lists;
import com.google.common.io.CountingOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.diagnostic.UsageException;
import scull.ir.diagnostic.Wording;
import scull.ir.op.Lookup;
import scull.job.json.Json;
import scull.job.manifest.ColumnEntries;
import scull.job.manifest.ModelEntry;
import scull.passes.serve.FeedLookups;
import scull.serialization.checkpoint.SavedFile;
import scull.serialization.checkpoint.SavedValue;
import scull.serialization.files.FailureReason;
import scull.serialization.files.InnerPaths;
import scull.serialization.program.ProgramFiles;

/** Streams one export from its checkpoint to its files. */
final class ExportWriter {
  static final String FORMAT = "scull-export";
  static final int VERSION = 1;

  /** So that no earlier Scull serves the changes as if they were whole tables. */
  static final int VERSION_OF_CHANGES = 2;

  static final DiagnosticType UNWRITABLE =
      DiagnosticType.error(
          "unwritable-file",
          "cannot write %s: %s",
          "name a place that you may write to, on a disk with room");
  static final DiagnosticType NO_ROOM =
      DiagnosticType.error(
          "no-room",
          "the model's tensors take %s, of which \"%s\" takes %s, and the disk has %s free",
          "make room, or export with --lookups feeds, which writes only the rows that exist");

  static final DiagnosticType REPLACES_WHOLE =
      DiagnosticType.error(
          "output-exists",
          "%s is of a whole export, and changes alone cannot take its place",
          "give -o a prefix of their own");

  private static final String SINCE = "changes_since";
  private static final String MANIFEST = "export.json";
  private static final String MAPPED = "mapped";

  private final Export.Contents contents;
  private final Layout layout;
  private final Export.Progress progress;
  private final Diagnostics diagnostics;
  private final List<Stored> tensors;
  private final Map<String, SavedValue> earlier = new HashMap<>();
  private final long total;
  private final List<String> files = new ArrayList<>();

  /** Where each tensor's values start in the main parameter file. */
  private final Map<String, Long> offsets = new HashMap<>();

  private long done;

  ExportWriter(
      Export.Contents contents, Layout layout, Export.Progress progress, Diagnostics diagnostics) {
    this.contents = contents;
    this.layout = layout;
    this.progress = progress;
    this.diagnostics = diagnostics;
    this.tensors =
        Stream.concat(Stream.of(contents.form()), contents.mapped().stream())
            .flatMap(Export.Form::tensors)
            .toList();
    Map<String, Supplier<? extends SavedValue>> before =
        contents.since().map(SavedCheckpoint::values).orElse(ImmutableMap.of());
    for (Stored table : contents.form().tables()) {
      Optional.ofNullable(before.get(table.name()))
          .<SavedValue>map(Supplier::get)
          .filter(table::isComparableWith)
          .ifPresent(value -> earlier.put(table.name(), value));
    }
    this.total =
        earlier.values().stream().mapToLong(SavedValue::size).sum()
            + Stream.concat(tensors.stream(), contents.form().tables().stream())
                .mapToLong(stored -> stored.value().size())
                .sum();
  }

  Export.Written write() {
    Optional<SavedCheckpoint> since = contents.since();
    if (since.isPresent() && earlierManifest().filter(it -> !it.containsKey(SINCE)).isPresent()) {
      throw new UsageException(REPLACES_WHOLE.with(layout.folder().resolve(layout.file(MANIFEST))));
    }
    try (Draft draft = new Draft(layout.folder())) {
      requireRoom(draft.room());
      InferenceModel model = contents.form().model();
      Map<String, Object> manifest =
          Json.object(
              "format",
              FORMAT,
              "format_version",
              since.isPresent() ? VERSION_OF_CHANGES : VERSION,
              "lookups",
              contents.lookups(),
              "checkpoint",
              contents.checkpoint().manifest().checksum());
      since.ifPresent(parent -> manifest.put(SINCE, parent.manifest().checksum()));
      manifest.putAll(writeModels(draft, contents.form(), ""));
      manifest.put("tables", writeTables(draft));
      if (contents.mapped().isPresent()) {
        manifest.put("mapped", writeMapped(draft, contents.mapped().get()));
      }
      manifest.put("small_tables", Lists.transform(contents.small(), this::describeHeld));
      manifest.put("slots", Lists.transform(contents.slots(), ModelEntry.Feed::json));
      manifest.put("csv", contents.csv().map(ColumnEntries::json));
      if (contents.checkpoint().encoding().isPresent()) {
        manifest.put("encoding", copy(draft, contents.checkpoint().encoding().get()));
      }
      files.add(layout.file(MANIFEST));
      manifest.put("files", files);
      draft.write(layout.file(MANIFEST), Json.write(manifest).getBytes(UTF_8));
      draft.write(layout.program(""), ProgramFiles.toBytes(model.program()));
      draft.publish(earlierFiles());
      return new Export.Written(
          files.stream().map(layout.folder()::resolve).collect(toImmutableList()),
          model.signature().feeds(),
          model.signature().fetches(),
          manifest);
    } catch (IOException e) {
      throw new UsageException(
          UNWRITABLE.with(layout.folder().resolve(layout.program("")), FailureReason.of(e)));
    }
  }

  /** All but the program of the main model. */
  private Map<String, Object> writeModels(Draft draft, Export.Form form, String part)
      throws IOException {
    Map<String, Object> entry = writeParameters(draft, form.model(), part);
    List<Map<String, Object>> keyModels = new ArrayList<>();
    for (InferenceModel keys : form.keyModels()) {
      String keysPart = (part.isEmpty() ? "" : part + "-") + "keys-" + keyModels.size();
      keyModels.add(writeParameters(draft, keys, keysPart));
      draft.write(layout.program(keysPart), ProgramFiles.toBytes(keys.program()));
    }
    entry.put("key_models", keyModels);
    entry.put("vectors", form.vectors().stream().map(ExportWriter::describe).toList());
    return entry;
  }

  private Map<String, Object> writeMapped(Draft draft, Export.Form form) throws IOException {
    Map<String, Object> entry = writeModels(draft, form, MAPPED);
    draft.write(layout.program(MAPPED), ProgramFiles.toBytes(form.model().program()));
    entry.put("tables", Lists.transform(form.tables(), this::describeHeld));
    return entry;
  }

  /** A table in the main parameter file. */
  private Map<String, Object> describeHeld(Stored table) {
    Map<String, Object> described = describe(table, layout.parameters(""), table.rows());
    described.put("offset", offsets.get(table.name()));
    return described;
  }

  private String copy(Draft draft, SavedFile saved) throws IOException {
    String file = layout.file(SavedCheckpoint.ENCODING);
    try (InputStream in = saved.open(bytes -> {});
        OutputStream out = draft.create(file)) {
      in.transferTo(out);
    }
    files.add(file);
    return file;
  }

  private void requireRoom(long room) {
    double needed = tensors.stream().mapToDouble(Stored::bytes).sum();
    if (needed > (double) room) {
      Stored largest = Collections.max(tensors, Comparator.comparingLong(Stored::bytes));
      throw new ScullException(
          NO_ROOM.with(
              Wording.bytes((long) needed),
              largest.name(),
              Wording.bytes(largest.bytes()),
              Wording.bytes(room)));
    }
  }

  /** Gives the model's entry in the manifest. */
  private Map<String, Object> writeParameters(Draft draft, InferenceModel model, String part)
      throws IOException {
    try (CountingOutputStream out =
        new CountingOutputStream(draft.create(layout.parameters(part)))) {
      for (Stored stored : model.stored()) {
        stored.writeTensor(out, draft.spare(), progressOf(stored), diagnostics);
        if (part.isEmpty()) {
          offsets.put(stored.name(), out.getCount() - stored.bytes());
        }
      }
    }
    files.addAll(List.of(layout.program(part), layout.parameters(part)));
    return Json.object(
        "program", layout.program(part),
        "parameters", layout.parameters(part),
        "feeds", model.signature().feeds(),
        "fetches", model.signature().fetches());
  }

  private List<Map<String, Object>> writeTables(Draft draft) throws IOException {
    List<Map<String, Object>> entries = new ArrayList<>();
    for (Stored table : contents.form().tables()) {
      String stem = layout.file("table-" + entries.size());
      String file = stem + ".tsv";
      String rows = stem + ".rows";
      String index = stem + ".index";
      SavedValue before = earlier.get(table.name());
      Optional<EarlierRows> known =
          before == null
              ? Optional.empty()
              : Optional.of(EarlierRows.of(before, draft.spare(), progressOf(table)));
      long keys;
      try (OutputStream text = draft.create(file);
          OutputStream records = draft.create(rows)) {
        keys =
            table.writeVectors(
                text,
                KeyedRows.writer(records, table.width()),
                row -> known.isEmpty() || known.get().isNewOrChanged(row),
                progressOf(table),
                diagnostics);
      }
      try (OutputStream out = draft.create(index)) {
        KeyedRows.writeEmptyIndex(out, keys);
      }
      KeyedRows.fillIndex(draft.path(index), draft.path(rows), table.width(), keys);
      files.addAll(List.of(file, rows, index));
      Map<String, Object> entry = describe(table, file, keys);
      entry.putAll(Json.object("rows", rows, "index", index));
      if (known.isPresent()) {
        String removed = stem + ".removed";
        try (OutputStream out = draft.create(removed)) {
          entry.putAll(
              Json.object("removed", removed, "removed_keys", known.get().writeRemoved(out)));
        }
        files.add(removed);
      }
      entries.add(entry);
    }
    return entries;
  }

  private Map<String, Object> describe(Stored table, String file, long keys) {
    return Json.object(
        "name", table.name(),
        "file", file,
        "width", table.width(),
        "keys", keys,
        "bound",
            Optional.of(table.rows()).filter(rows -> !contents.hashed().contains(table.name())));
  }

  private static Map<String, Object> describe(FeedLookups.VectorFeed feed) {
    return Json.object(
        "feed", feed.name(),
        "table", feed.table(),
        "keys", feed.keys(),
        "padding", Optional.of(feed.padding()).filter(key -> key != Lookup.NO_PADDING),
        "rank", feed.rank());
  }

  private LongConsumer progressOf(Stored stored) {
    return bytes -> {
      done += bytes;
      progress.at(stored.name(), done, total);
    };
  }

  /** What an earlier export to this place wrote, and this one does not replace. */
  private List<String> earlierFiles() {
    return earlierManifest().stream()
        .flatMap(manifest -> Json.strings(manifest.get("files")).stream())
        // Only a bare name is sure not to lead through a link, out of the folder.
        .filter(name -> InnerPaths.staysInside(name) && !name.contains("/"))
        .filter(name -> !files.contains(name))
        .toList();
  }

  private Optional<Map<String, Object>> earlierManifest() {
    try {
      return Optional.of(Json.read(layout.folder().resolve(layout.file(MANIFEST))))
          .filter(manifest -> FORMAT.equals(manifest.get("format")));
    } catch (UsageException none) {
      return Optional.empty();
    }
  }
}
