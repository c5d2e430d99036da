package scull.report.explain;

import java.util.List;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.diagnostic.Diagnostic;
import scull.job.manifest.PassEntry;

/**
 * What a job does and why. Every size is an estimate, under the assumptions.
 *
 * @param perTrainer the state that no server holds
 */
public record Explanation(
    String job,
    String runtime,
    String mode,
    int servers,
    int trainers,
    Batch batch,
    List<Parameter> parameters,
    List<String> perTrainer,
    List<Table> tables,
    List<Lookups> lookups,
    List<Saving> passes,
    List<Lane> lanes,
    List<Link> links,
    List<String> assumptions,
    List<Diagnostic> warnings) {

  /** The samples of one trainer's step, and the items of each sequence. */
  public record Batch(int size, int sequenceLength) {}

  /** Where a parameter lives, why, and how its training departs from the program. */
  public record Parameter(
      String name,
      String home,
      String homeKind,
      String reason,
      String verdict,
      List<String> differences) {}

  /** A table of the servers; on the classic runtime, a parameter. */
  public record Table(String name, String kind, String layout, String rule, double bytes) {}

  /** An embedding's lookups, the pulls that serve them, and why there is not exactly one. */
  public record Lookups(String table, int lookups, int pulls, List<String> reasons) {}

  /** What a pass that only makes a job faster did to one role's program. */
  public record Saving(String role, PassEntry pass) {
    public String ops() {
      return pass.saving().isEmpty() ? "" : pass.opsBefore() + " -> " + pass.opsAfter() + " ops";
    }

    public String outcome() {
      return !pass.on()
          ? "off"
          : pass.saving().isEmpty() ? "does not apply" : "saves " + pass.saving();
    }
  }

  /** Processes that run the same program, or servers that hold the same shares. */
  public record Lane(
      String name,
      Kind kind,
      int processes,
      String device,
      List<Holding> memory,
      List<Section> sections) {
    /** What the processes are. */
    public enum Kind {
      TRAINER,
      STAGE,
      SERVER
    }

    /** Of one process. */
    public double bytes() {
      return memory.stream().mapToDouble(Holding::bytes).sum();
    }
  }

  /** A part of one process's memory. */
  public record Holding(String what, List<String> names, double bytes) {}

  /** A part of a step, such as the backward pass. */
  public record Section(String title, List<OpGroup> groups) {
    public int size() {
      return groups.stream().mapToInt(group -> group.ops().size()).sum();
    }
  }

  /**
   * The ops of one type that one line built, as a loop over slots does.
   *
   * @param source such as {@code net.py:42}
   * @param why why they are in their stage, in a heter job
   */
  public record OpGroup(
      String type, Optional<String> source, Optional<String> why, List<Placed> ops) {}

  /** An op, and where it stands in its role's main program. */
  public record Placed(int block, int index, Op op) {}

  /**
   * What one process of a lane sends to one of another.
   *
   * @param limit the bytes of the largest RPC that the receiver accepts
   */
  public record Link(String from, String to, long limit, List<Message> messages) {
    /** Per step. */
    public double bytes() {
      return messages.stream().mapToDouble(Message::bytes).sum();
    }

    public double largest() {
      return messages.stream().mapToDouble(Message::largest).max().orElse(0);
    }
  }

  /**
   * Values that cross a link for the same reason.
   *
   * @param bytes per step, on average
   * @param largest the largest RPC that carries any of them
   */
  public record Message(
      String what, List<String> names, String why, double bytes, double largest) {}
}
