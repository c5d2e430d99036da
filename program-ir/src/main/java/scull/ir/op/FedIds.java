package scull.ir.op;

import java.util.List;
import java.util.Optional;
import scull.ir.Op;
import scull.ir.OpRole;

/**
 * Scull's own ops on a batch's ids. They read only feeds and each other's results, so the launcher
 * carries them out ahead of the step, and feeds what they write.
 */
public final class FedIds {
  /**
   * Joins lists of ids, one after the other, into the column {@code Out}. Each list has one id or
   * one sequence for each sample, and so fills one cell of a matrix of samples by lists.
   */
  public static final String JOIN = "join_ids";

  /** For each joined id, the number of its cell, counted sample by sample. */
  public static final String CELLS = "Cells";

  /** For each joined id, the number of its sample. */
  public static final String SAMPLES = "Samples";

  /** A matrix with a row for each cell, of which only the shape means anything. */
  public static final String SHAPE = "Shape";

  public static final String WIDTH = "width";

  /**
   * Takes {@link RemoteOps#SKIPPED_KEY} and then lists of ids: feeds, joined lists, or feeds that
   * are {@link #isSideBySide side by side}. {@code Out} is a column with each of their values once,
   * and {@link #POSITIONS} says where each one is in that.
   */
  public static final String DISTINCT = "distinct_ids";

  public static final String POSITIONS = "Index";

  private FedIds() {}

  public static Op distinct(List<String> lists, String keys, String positions) {
    return Op.of(DISTINCT)
        .withInput(Lookup.IDS, lists)
        .withOutput(Slots.OUT, keys)
        .withOutput(POSITIONS, positions)
        .withRole(OpRole.FORWARD);
  }

  /** Whether no Paddle has this op, so that only the launcher's own loop can run the program. */
  public static boolean needsLauncher(Op op) {
    return switch (op.type()) {
      case JOIN, DISTINCT, HotRows.BORROW, HotRows.RETURN, WeightTrade.TYPE -> true;
      default -> false;
    };
  }

  /** Whether the op puts matrices side by side. The launcher can repeat that for feeds. */
  public static boolean isSideBySide(Op op) {
    return op.type().equals("concat")
        && op.integer("axis", 0) == 1
        && op.inputNames().equals(op.input(Slots.X));
  }

  /** The output in a slot, if this is a join. */
  public static Optional<String> ofJoin(Op op, String slot) {
    return op.type().equals(JOIN) ? op.firstOutput(slot) : Optional.empty();
  }
}
