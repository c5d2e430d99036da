package scull.ir.op;

import java.util.List;
import java.util.stream.Stream;
import scull.ir.Attribute;
import scull.ir.Op;

/**
 * Scull's own ops for the rows that a trainer keeps between steps. The launcher carries out the
 * first ahead of the step and the second after it, and trades with the servers when a row is due.
 */
public final class HotRows {
  /**
   * Gives the whole values of the distinct keys in {@code Ids}: a matrix for each of {@link
   * #PARTS}. The skipped key and the padding get zeros.
   */
  public static final String BORROW = "borrow_rows";

  /**
   * Takes those matrices back from {@code X}, but for the skipped key and the padding. Any {@code
   * Shows} and {@code Clicks} have a value for each sample.
   */
  public static final String RETURN = "return_rows";

  /** The parts of a row that are borrowed: 0 is the weights, and the format's states follow. */
  public static final String PARTS = "parts";

  /** For each part, the share of it that a step keeps. It is 1 unless the part is an average. */
  public static final String KEEPS = "keeps";

  /** After how many of a trainer's updates a row is traded. */
  public static final String UPDATES = "updates";

  /** The launcher keeps the rows of at most so many steps, in at most so many bytes. */
  public static final int MOST_STEPS = 1024;

  public static final long MOST_BYTES = 1L << 30;

  private static final int BYTES_BESIDE_VALUES = 64;

  private HotRows() {}

  /** A kept row has each part as it is and as it was traded, and the start of its weights. */
  public static long bytesOfRow(Op borrow, long width) {
    return Float.BYTES * width * (2L * borrow.integers(PARTS).size() + 1) + BYTES_BESIDE_VALUES;
  }

  /**
   * For counting traffic: the pull, push or send that a launcher's op stands for. Any other op is
   * itself.
   */
  public static Op asRemote(Op op) {
    return switch (op.type()) {
      case BORROW -> like(op, RemoteOps.PULL).withOutput(Pull.OUTPUTS, op.output(Slots.OUT));
      case RETURN ->
          like(op, RemoteOps.PUSH)
              .withOutput(Pull.OUTPUTS, withEmptySlot(op.input(Slots.X)))
              .withInput("Shows", op.input(Lookup.IDS));
      case WeightTrade.TYPE -> like(op, RemoteOps.SEND).withInput(Slots.X, op.input(Slots.X));
      default -> op;
    };
  }

  private static List<String> withEmptySlot(List<String> parts) {
    return Stream.concat(parts.stream(), Stream.of("")).toList();
  }

  private static Op like(Op op, String type) {
    Op result = Op.of(type).withInput(Lookup.IDS, op.input(Lookup.IDS));
    for (Attribute attribute : op.attributes()) {
      result = result.with(attribute.name(), attribute.value());
    }
    return result;
  }
}
