package scull.job.manifest;

import static scull.job.json.Json.object;

import java.util.List;
import java.util.Map;
import scull.job.json.Fields;

/**
 * The tables through which trainers talk to each other, since Paddle's own barrier can deadlock.
 * Each is written by one trainer and read by all.
 *
 * @param mailboxes for each trainer, its progress
 * @param outboxes for each trainer, its gradients in sync mode and its changes in geo mode
 */
public record CoordinationEntry(
    List<Integer> mailboxes, long mailboxSize, List<Integer> outboxes, long outboxSize) {
  static CoordinationEntry read(Fields tables) {
    return new CoordinationEntry(
        tables.indexes("mailboxes"),
        tables.size("mailbox_size"),
        tables.indexes("outboxes"),
        tables.size("outbox_size"));
  }

  Map<String, Object> json() {
    return object(
        "mailboxes",
        mailboxes,
        "mailbox_size",
        mailboxSize,
        "outboxes",
        outboxes,
        "outbox_size",
        outboxSize);
  }
}
