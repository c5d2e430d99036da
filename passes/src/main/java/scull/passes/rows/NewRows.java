package scull.passes.rows;

import static scull.plan.facts.RowFormat.SKIPPED_KEY;

import java.util.List;
import scull.ir.Block;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.Program;
import scull.ir.Value;
import scull.ir.Var;
import scull.ir.VarType;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter.Binary;
import scull.ir.op.Slots;
import scull.plan.SparseTable;

/**
 * Makes the rows that a step is the first to train. Only column 0 of a key's first push reaches its
 * row, so that push sets the mark and nothing else.
 *
 * @param keys the skipped key in the place of each that has a row
 */
record NewRows(SparseTable table, String keys) {
  static NewRows create(SparseTable table, StoredRows.Block block, Matrices ops, RowPush push) {
    String skipped = ops.repeated(ops.key(SKIPPED_KEY), block.keys());
    String keys = ops.where(ops.equal(block.marks(), ops.number(0)), block.keys(), skipped);
    String mark =
        ops.sideBySide(
            List.of(ops.filled(keys, DataType.FLOAT32, 1, -1), ops.zeros(keys, push.width() - 1L)));
    push.uncounted(keys, mark);
    return new NewRows(table, keys);
  }

  /**
   * Waits until the servers show those marks. Pushes are queued, and the client would merge the
   * step's change into one that is still there. With no new key, the loop's block never runs.
   *
   * @param index the number that the block will have
   */
  Block await(Matrices ops, String prefix, int index) {
    String isSkipped = ops.indicator(ops.equal(keys, ops.key(SKIPPED_KEY)));
    String isNew = ops.affine(isSkipped, -1, 1);
    String waits = ops.emit().apply(Binary.AT_LEAST, ops.total(isNew), ops.number(1));

    Edit inner = new Edit(Program.empty(), prefix + "loop" + index + ".");
    List.of(keys, isNew, waits).forEach(name -> inner.declare(ops.edit().var(name)));
    Matrices body = Matrices.of(inner, OpRole.RPC, "");
    StoredRows rows = new StoredRows(table, body);
    String marks = rows.marks(rows.pull(List.of(keys)).get(0));
    String missing = body.times(body.indicator(body.equal(marks, body.number(0))), isNew);
    body.emit().applyInto(waits, Binary.AT_LEAST, body.total(missing), body.number(1));
    List<Op> polling = body.emit().take();

    String scopes = ops.edit().temporary("scopes", Matrices.floats(1));
    ops.edit().declare(Var.of(scopes, VarType.of(VarType.Kind.STEP_SCOPES)));
    ops.emit()
        .add(
            Op.of("while")
                .withInput(Slots.X, keys, isNew)
                .withInput("Condition", waits)
                .withOutput(Slots.OUT, waits)
                .withOutput("StepScopes", scopes)
                .with("sub_block", new Value.BlockRef(index))
                .with("is_test", Value.of(true)));
    List<Var> own =
        polling.stream()
            .flatMap(op -> op.outputNames().stream())
            .filter(name -> !name.equals(waits))
            .map(inner::var)
            .toList();
    return Block.of(index, 0, own, polling);
  }
}
