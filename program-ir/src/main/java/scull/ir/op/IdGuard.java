package scull.ir.op;

import com.google.common.collect.ImmutableList;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.Value;

/**
 * A view of an op that fails, and names the id, unless every id of a column is from 0 up to a
 * bound. Paddle's {@code shard_index} does that in every version, and needs no table.
 */
public record IdGuard(Op op) {
  /** The op's bound is an attribute of 32 bits. */
  public static final long LARGEST_BOUND = Integer.MAX_VALUE;

  private static final String TYPE = "shard_index";
  private static final String BOUND = "index_num";
  private static final String SHARDS = "nshards";

  public static Optional<IdGuard> of(Op op) {
    return op.type().equals(TYPE)
            && op.integer(SHARDS, 0) == 1
            && op.input(Slots.X).size() == 1
            && op.outputNames().size() == 1
        ? Optional.of(new IdGuard(op))
        : Optional.empty();
  }

  public static Op guard(String column, int bound, String unused) {
    return Op.of(TYPE)
        .withInput(Slots.X, column)
        .withOutput(Slots.OUT, unused)
        .with(BOUND, Value.of(bound))
        .with(SHARDS, Value.of(1))
        .with("shard_id", Value.of(0))
        .with("ignore_value", Value.of(-1));
  }

  /**
   * Has a guard or a lookup name its table when it fails. Paddle quotes an op's call stack in its
   * error, and the launcher finds this line there.
   */
  public static Op naming(Op op, String table, long rows) {
    String line = "  checks the ids of table \"" + table + "\", of " + rows + " rows";
    return op.with(
        Op.CALL_STACK,
        Value.texts(
            ImmutableList.<String>builder().addAll(op.texts(Op.CALL_STACK)).add(line).build()));
  }

  public String ids() {
    return op.input(Slots.X).get(0);
  }

  public long bound() {
    return op.integer(BOUND, 0);
  }
}
