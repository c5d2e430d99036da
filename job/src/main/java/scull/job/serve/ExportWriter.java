package scull.job.serve;

import static com.google.common.collect.ImmutableList.toImmutableList;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongConsumer;
import java.util.stream.Stream;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.diagnostic.UsageException;
import scull.ir.diagnostic.Wording;
import scull.ir.op.Lookup;
import scull.job.json.Json;
import scull.passes.serve.FeedLookups;
import scull.serialization.files.FailureReason;
import scull.serialization.files.InnerPaths;
import scull.serialization.program.ProgramFiles;

/** Streams one export from its checkpoint to its files. */
final class ExportWriter {
  static final String FORMAT = "scull-export";
  static final int VERSION = 1;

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

  private static final String MANIFEST = "export.json";

  private final Export.Contents contents;
  private final Layout layout;
  private final Export.Progress progress;
  private final Diagnostics diagnostics;
  private final List<Stored> tensors;
  private final long total;
  private final List<String> files = new ArrayList<>();
  private long done;

  ExportWriter(
      Export.Contents contents, Layout layout, Export.Progress progress, Diagnostics diagnostics) {
    this.contents = contents;
    this.layout = layout;
    this.progress = progress;
    this.diagnostics = diagnostics;
    this.tensors =
        Stream.concat(Stream.of(contents.model()), contents.keyModels().stream())
            .flatMap(model -> model.stored().stream())
            .toList();
    this.total =
        Stream.concat(tensors.stream(), contents.tables().stream())
            .mapToLong(stored -> stored.value().size())
            .sum();
  }

  Export.Written write() {
    try (Draft draft = new Draft(layout.folder())) {
      requireRoom(draft.room());
      InferenceModel model = contents.model();
      Map<String, Object> manifest =
          Json.object("format", FORMAT, "format_version", VERSION, "lookups", contents.lookups());
      manifest.putAll(writeParameters(draft, model, ""));
      List<Map<String, Object>> keyModels = new ArrayList<>();
      for (InferenceModel keys : contents.keyModels()) {
        String part = "keys-" + keyModels.size();
        keyModels.add(writeParameters(draft, keys, part));
        draft.write(layout.program(part), ProgramFiles.toBytes(keys.program()));
      }
      manifest.put("key_models", keyModels);
      manifest.put("tables", writeTables(draft));
      manifest.put("vectors", contents.vectors().stream().map(ExportWriter::describe).toList());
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
    try (OutputStream out = draft.create(layout.parameters(part))) {
      for (Stored stored : model.stored()) {
        stored.writeTensor(out, draft.spare(), progressOf(stored), diagnostics);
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
    for (Stored table : contents.tables()) {
      String file = layout.file("table-" + entries.size() + ".tsv");
      try (OutputStream out = draft.create(file)) {
        long keys = table.writeVectors(out, progressOf(table), diagnostics);
        entries.add(
            Json.object("name", table.name(), "file", file, "width", table.width(), "keys", keys));
      }
      files.add(file);
    }
    return entries;
  }

  private static Map<String, Object> describe(FeedLookups.VectorFeed feed) {
    return Json.object(
        "feed", feed.name(),
        "table", feed.table(),
        "keys", feed.keys(),
        "padding", Optional.of(feed.padding()).filter(key -> key != Lookup.NO_PADDING));
  }

  private LongConsumer progressOf(Stored stored) {
    return bytes -> {
      done += bytes;
      progress.at(stored.name(), done, total);
    };
  }

  /** What an earlier export to this place wrote, and this one does not replace. */
  private List<String> earlierFiles() {
    try {
      Map<String, Object> earlier = Json.read(layout.folder().resolve(layout.file(MANIFEST)));
      return FORMAT.equals(earlier.get("format"))
          ? Json.strings(earlier.get("files")).stream()
              // Only a bare name is sure not to lead through a link, out of the folder.
              .filter(name -> InnerPaths.staysInside(name) && !name.contains("/"))
              .filter(name -> !files.contains(name))
              .toList()
          : List.of();
    } catch (UsageException none) {
      return List.of();
    }
  }
}
