package scull.passes.rows;

import static scull.plan.facts.RowFormat.SKIPPED_KEY;

import java.util.ArrayList;
import java.util.List;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.edit.Edit;
import scull.ir.op.RemoteOps;
import scull.ir.op.RemoteOps.PushedSlot;
import scull.passes.StoredValues;
import scull.plan.ProgramPlan;
import scull.plan.SparseTable;
import scull.plan.spec.Mode;

/**
 * Pushes stored rows, which the servers subtract from theirs.
 *
 * @param slot the number that servers store with each row
 */
record RowPush(ProgramPlan plan, SparseTable table, int slot, Matrices ops, Edit startup) {
  /** The columns that callers give. Any counts are put in front of them. */
  int width() {
    return table.storedWidth() - table.format().orElseThrow().counting().storedColumns();
  }

  /** A push that is no show of its keys, and for which no sync trainer looks at a marker. */
  void uncounted(String keys, String rows) {
    String none = ops.zeros(keys, 1);
    RemoteOps.Counts counts = new RemoteOps.Counts(none, none);
    write(List.of(slotOf(keys, rows, counts)), counts);
  }

  void counted(String keys, String rows, RemoteOps.Counts counts) {
    List<PushedSlot> slots = new ArrayList<>(List.of(slotOf(keys, rows, counts)));
    if (plan.mode() == Mode.SYNC) {
      int free = 0;
      while (startup.declares(plan.names().markerIds(free))) {
        free++;
      }
      slots.add(
          new PushedSlot(
              stored(plan.names().markerIds(free), DataType.INT64, 1),
              stored(plan.names().markerRows(free), DataType.FLOAT32, table.storedWidth()),
              0));
    }
    write(slots, counts);
  }

  private PushedSlot slotOf(String keys, String rows, RemoteOps.Counts counts) {
    return new PushedSlot(
        keys,
        table.sendsCounts() ? ops.sideBySide(List.of(counts.shows(), counts.clicks(), rows)) : rows,
        slot);
  }

  /** The empty slot at the end keeps the kernel from multiplying by the number of keys. */
  private void write(List<PushedSlot> slots, RemoteOps.Counts counts) {
    List<PushedSlot> all = new ArrayList<>(slots);
    all.add(
        new PushedSlot(
            ops.emit().constant(DataType.INT64, 0, 0, 1),
            ops.emit().constant(DataType.FLOAT32, 0, 0, table.storedWidth()),
            0));
    ops.emit()
        .add(
            RemoteOps.push(
                table.id(), table.storedWidth(), SKIPPED_KEY, table.sendsCounts(), all, counts));
  }

  private String stored(String name, DataType type, long width) {
    return StoredValues.declare(ops.edit(), startup, name, TensorType.of(type, 0, width), 0);
  }
}
