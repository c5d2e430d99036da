package scull.ir.limit;

import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.ScullException;
import scull.ir.diagnostic.UsageException;

/** The most that Scull takes of each thing that could exhaust time or memory. */
public enum Limit {
  /** Just under the 2 GiB beyond which protobuf, and so Paddle, cannot save a program. */
  PROGRAM_BYTES(2_000L << 20, "bytes"),
  DESCRIPTION_BYTES(256L << 20, "bytes"),
  CONFIG_BYTES(3L << 20, "bytes"),
  EXPANDED_CONFIG(8L << 20, "characters once its aliases are written out"),
  OPS(5_000_000, "ops"),
  OP_RUNS(5_000_000, "ops, if a block's ops are counted for each op that runs it"),
  VARIABLES(10_000_000, "variables"),
  OPERANDS(20_000_000, "operands, if a list's entries are counted for each op that reads it"),
  BLOCKS(1_000_000, "blocks"),
  BLOCK_LEVELS(256, "levels of nested blocks"),
  SCOPE_LINKS(20_000_000, "paths from a block to one whose variables it sees"),
  DESCRIPTION_LEVELS(100, "levels of nesting"),
  SERVERS(10_000, "servers"),
  TRAINERS(10_000, "trainers"),
  THREADS(1_024, "threads"),
  PIPELINE_PROCESSES(100_000, "processes in its stages"),
  SHARDS(100_000, "shards in a table"),
  ROW_WIDTH(1_000_000, "values in a table's row");

  static final DiagnosticType EXCEEDED =
      DiagnosticType.error(
          "over-limit",
          "%s has more than %,d %s, which is Scull's limit",
          "check that it is what you meant to give; docs/limits.md lists the limits");

  private final long most;
  private final String counted;

  Limit(long most, String counted) {
    this.most = most;
    this.counted = counted;
  }

  public long most() {
    return most;
  }

  /**
   * @param subject such as the name of a file
   * @throws UsageException if it has more than the limit
   */
  public void require(long found, Object subject) {
    if (found > most) {
      throw exceededBy(subject);
    }
  }

  public UsageException exceededBy(Object subject) {
    return new UsageException(EXCEEDED.with(subject, most, counted));
  }

  /** Whether a failure is the refusal of some limit. */
  public static boolean caused(ScullException failure) {
    return failure.diagnostics().stream().anyMatch(found -> found.code().equals(EXCEEDED.code()));
  }
}
