package scull.job.manifest;

import static scull.job.json.Json.object;

import com.google.common.collect.Lists;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import scull.job.json.Fields;

/** How a trainer's or a stage's program is joined to the tables and to the launcher. */
public record Wiring(
    List<Send> sends,
    List<Receipt> receipts,
    List<Integer> sparseTables,
    List<HeldEntry> held,
    Bindings bindings) {
  /** What goes to one table. */
  public record Send(String name, int table, boolean sparse, List<String> tensors) {
    static Send read(Fields send) {
      return new Send(
          send.text("name"), send.index("table"), send.flag("sparse"), send.texts("tensors"));
    }

    Map<String, Object> json() {
      return object("name", name, "table", table, "sparse", sparse, "tensors", tensors);
    }
  }

  /** A dense table, and the variables that it is pulled into. */
  public record Receipt(int table, List<String> into, boolean trained) {
    static Receipt read(Fields receipt) {
      return new Receipt(receipt.index("table"), receipt.texts("into"), receipt.flag("trained"));
    }

    Map<String, Object> json() {
      return object("table", table, "into", into, "trained", trained);
    }
  }

  /** The variables through which a sync push carries a row for each shard. */
  public record Marker(int table, String ids, String rows) {}

  /** The variables that the launcher sets or reads. It touches no others, weights aside. */
  public record Bindings(
      String steps,
      String lossTotal,
      Optional<String> otherSteps,
      Optional<String> batchShare,
      Optional<String> evenShare,
      Optional<String> pusher,
      Optional<String> pushers,
      List<Marker> markers) {
    static Bindings read(Fields bindings) {
      return new Bindings(
          bindings.text("steps"),
          bindings.text("loss_total"),
          bindings.optional("other_steps", Fields::text),
          bindings.optional("batch_share", Fields::text),
          bindings.optional("even_share", Fields::text),
          bindings.optional("pusher", Fields::text),
          bindings.optional("pushers", Fields::text),
          bindings.each(
              "markers",
              marker ->
                  new Marker(marker.index("table"), marker.text("ids"), marker.text("rows"))));
    }

    Map<String, Object> json() {
      return object(
          "steps",
          steps,
          "loss_total",
          lossTotal,
          "other_steps",
          otherSteps,
          "batch_share",
          batchShare,
          "even_share",
          evenShare,
          "pusher",
          pusher,
          "pushers",
          pushers,
          "markers",
          Lists.transform(
              markers,
              marker ->
                  object("table", marker.table(), "ids", marker.ids(), "rows", marker.rows())));
    }
  }

  static Wiring read(Fields role) {
    return new Wiring(
        role.each("send_contexts", Send::read),
        role.each("recv_contexts", Receipt::read),
        role.indexes("sparse_tables"),
        role.each("held", HeldEntry::read),
        Bindings.read(role.object("bindings")));
  }

  Map<String, Object> json() {
    // Each entry is made as it is written, since a large model holds hundreds of thousands.
    return object(
        "send_contexts",
        Lists.transform(sends, Send::json),
        "recv_contexts",
        Lists.transform(receipts, Receipt::json),
        "sparse_tables",
        sparseTables,
        "held",
        Lists.transform(held, HeldEntry::json),
        "bindings",
        bindings.json());
  }
}
