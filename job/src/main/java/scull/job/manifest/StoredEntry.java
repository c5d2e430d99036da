package scull.job.manifest;

import static scull.job.json.Json.object;

import com.google.common.collect.Lists;
import java.util.List;
import java.util.Map;
import scull.job.json.Fields;

/**
 * A variable that lasts in a classic job.
 *
 * @param file what it is loaded from
 * @param savedFiles what saving gives, to be joined by rows
 */
public record StoredEntry(
    HeldEntry held,
    boolean onTrainers,
    boolean sliced,
    List<Piece> pieces,
    String file,
    List<String> savedFiles) {
  /** What one server holds of it. */
  public record Piece(int server, String name, long firstRow, List<Long> shape) {
    static Piece read(Fields piece, int servers) {
      return new Piece(
          piece.index("server", servers),
          piece.text("name"),
          piece.integer("first_row"),
          piece.integers("shape"));
    }

    Map<String, Object> json() {
      return object("server", server, "name", name, "first_row", firstRow, "shape", shape);
    }
  }

  static StoredEntry read(Fields stored, int servers) {
    return new StoredEntry(
        HeldEntry.read(stored),
        stored.flag("on_trainers"),
        stored.flag("sliced"),
        stored.each("pieces", piece -> Piece.read(piece, servers)),
        Manifests.path(stored, "file"),
        Manifests.paths(stored, "saved_files"));
  }

  Map<String, Object> json() {
    Map<String, Object> stored = held.json();
    stored.putAll(
        object(
            "on_trainers",
            onTrainers,
            "sliced",
            sliced,
            "pieces",
            Lists.transform(pieces, Piece::json),
            "file",
            file,
            "saved_files",
            savedFiles));
    return stored;
  }
}
