package scull.plan;

import java.util.OptionalLong;
import scull.ir.TensorType;

/** The layouts of ids that Paddle's push op can match with samples. */
public final class IdLayout {
  private IdLayout() {}

  /** How many ids each row holds, if that is fixed. */
  public static OptionalLong columns(TensorType ids) {
    return ids.rank() == 0
        ? OptionalLong.empty()
        : TensorType.of(ids.dataType(), ids.shape().subList(1, ids.rank())).elements();
  }

  /** Whether each sample is one sequence of single ids, or one row of fixed length. */
  public static boolean tellsSamplesApart(TensorType ids) {
    long columns = columns(ids).orElse(0);
    return ids.lodLevel() == 0 ? columns > 0 : ids.lodLevel() == 1 && columns == 1;
  }
}
