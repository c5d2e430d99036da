package scull.plan.facts;

import com.google.common.collect.ImmutableList;
import scull.ir.op.OptimizerState;
import scull.ir.op.RemoteOps;
import scull.ir.op.RowStart;

/**
 * What a row holds on servers that only add: a mark, the step of its last update if it catches up,
 * its weights, and each part of its optimizer's state. Its counts come first, if trainers need
 * them.
 *
 * <p>The mark is 0 for a key that has no row. Above 0, the other columns hold what training has
 * added to the row's start. Below 0 they hold whole values, as after a load.
 *
 * @param seed that of the initializer's op, from which the launcher makes the table's
 * @param powers what trainers hold for all rows, and what follows from the step where a checkpoint
 *     lacks it
 * @param probes for a catch-up, the variables that follow the steps without a gradient: that of the
 *     weights, and one for each state
 */
public record RowFormat(
    RowStart start,
    long seed,
    ImmutableList<State> state,
    ImmutableList<OptimizerState.Power> powers,
    CatchUp catchUp,
    ImmutableList<String> probes,
    Counting counting) {
  /**
   * A key that pulls and pushes skip. Like the next, it is among those that the launcher reserves,
   * and a double holds it, which is how Paddle reads a constant.
   */
  public static final long SKIPPED_KEY = RemoteOps.SKIPPED_KEY;

  /**
   * The key of the row whose mark is the table's seed. In the columns of each part it says how much
   * of the start that part holds, which only weight decay changes.
   */
  public static final long HEADER_KEY = SKIPPED_KEY + 1024;

  /**
   * A tensor of the table's shape that one program's optimizer keeps, such as a moment.
   *
   * @param slot the op's input
   */
  public record State(int program, String slot, String variable, double initial) {}

  /** How a row that is read makes up for the steps whose batches lacked it. */
  public enum CatchUp {
    NONE,
    /** Such steps are linear in the weights and the state. */
    LINEAR,
    /** They move a weight by its first moment, times a smooth function of its second. */
    ADAM
  }

  /** The columns between any counts and the weights. */
  public int leadingColumns() {
    return catchUp == CatchUp.NONE ? 1 : 2;
  }

  /** The values of a stored row, for lookups of this width. */
  public long storedWidth(long width) {
    return counting.storedColumns() + leadingColumns() + width * (1 + state.size());
  }
}
