package scull.passes.rows;

import static scull.plan.facts.RowFormat.SKIPPED_KEY;

import java.util.List;
import scull.ir.edit.Emitter.Binary;
import scull.ir.op.RemoteOps;
import scull.plan.facts.Counting;

/**
 * Pushes a step to a table that admits its keys. A key without a mark sends only its counts, and a
 * mark if this step admits it. So its row is whole before any change is sent, and nobody waits.
 */
record Admission(StoredRows rows, RowPush push) {
  /**
   * @param change what the optimizer made of every row, as if all were admitted
   */
  void write(StoredRows.Block block, String change, RemoteOps.Counts counts) {
    Matrices ops = rows.ops();
    Counting counting = rows.format().counting();
    String isMarked = rows.isMarked(block);
    String passes =
        ops.indicator(
            counting.chance() > 0
                ? atLeast(ops.affine(counts.shows(), counting.chance(), 0), ops.lots(block.keys()))
                : atLeast(
                    ops.plus(ops.slice(block.stored(), 0, 1), counts.shows()),
                    ops.number(counting.leastShows())));
    String marks = ops.times(passes, ops.affine(isMarked, 1, -1));
    String others = ops.times(ops.columns(change, List.of(1, push.width() - 1)).get(1), isMarked);
    // Any push would give a key a row. Only a filter needs one, to count in.
    String keys =
        counting.chance() > 0
            ? ops.where(
                atLeast(ops.plus(isMarked, passes), ops.number(1)),
                block.keys(),
                ops.repeated(ops.key(SKIPPED_KEY), block.keys()))
            : block.keys();
    push.counted(keys, ops.sideBySide(List.of(marks, others)), counts);
  }

  private String atLeast(String x, String y) {
    return rows.ops().emit().apply(Binary.AT_LEAST, x, y);
  }
}
