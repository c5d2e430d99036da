package scull.passes.lookup;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.TensorType;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.Lookup;
import scull.ir.op.Slots;
import scull.passes.Role;
import scull.passes.RolePass;
import scull.plan.ProgramPlan;

/**
 * Gives every lookup of a remote table the ids that a pull takes: int64, and of rank 2.
 *
 * <pre>
 *                                              i = reshape2(X: x) {shape: [-1, 1]}
 * a = lookup_table_v2(Ids: x, W: emb)     =>   r = lookup_table_v2(Ids: i, W: emb)
 *                                              a = reshape2(X: r) {shape: [-1, 3, 5, 8]}
 * </pre>
 */
public record FlattenIds(ProgramPlan plan) implements RolePass {
  @Override
  public Role apply(Role role) {
    Edit edit = new Edit(role.main(), plan.names().prefix());
    List<Op> ops = role.main().root().ops();
    for (int index = 0; index < ops.size(); index++) {
      Optional<Lookup> lookup =
          Lookup.forward(ops.get(index)).filter(found -> plan.remote(found.table()).isPresent());
      if (lookup.isPresent() && !isPullable(edit.tensor(lookup.get().ids()))) {
        edit.replace(index, flattened(lookup.get(), edit));
      }
    }
    return role.withMain(edit.apply());
  }

  private static boolean isPullable(TensorType ids) {
    return ids.rank() == 2 && ids.dataType() == DataType.INT64;
  }

  private static List<Op> flattened(Lookup lookup, Edit edit) {
    Emitter emit = edit.emitter(lookup.op().role()).on(lookup.op().device());
    TensorType type = edit.tensor(lookup.ids());
    String ids = emit.cast(lookup.ids(), DataType.INT64);
    if (type.rank() == 2) {
      emit.add(lookup.withIds(ids));
      return emit.take();
    }
    long width = edit.tensor(lookup.table()).shape().get(1);
    String rows =
        edit.temporary(
            "rows",
            lookup.dropsLastExtent()
                ? TensorType.of(DataType.FLOAT32, TensorType.UNKNOWN, width)
                : TensorType.of(DataType.FLOAT32, TensorType.UNKNOWN, 1, width));
    emit.add(lookup.withIds(emit.reshape(ids, TensorType.UNKNOWN, 1)).withOutput(Slots.OUT, rows));

    reshapeRows(lookup, rows, edit, emit);
    return emit.take();
  }

  /** Writes a lookup's output from the rows of its flattened ids. */
  public static void reshapeRows(Lookup lookup, String rows, Edit edit, Emitter emit) {
    reshapeRows(lookup, rows, edit.tensor(lookup.ids()).lodLevel() > 0, edit, emit);
  }

  /**
   * @param sequences whether the ids have sequences, which the output then gets
   */
  public static void reshapeRows(
      Lookup lookup, String rows, boolean sequences, Edit edit, Emitter emit) {
    TensorType ids = edit.tensor(lookup.ids());
    long width = edit.tensor(lookup.table()).shape().get(1);
    List<Long> shape = new ArrayList<>(lookup.rowsShape(ids.shape(), width));
    int extents = shape.size() - 1;
    // Paddle does not hold data to the declared batch size, so the first extent is always inferred.
    if (extents > 0) {
      shape.set(0, TensorType.UNKNOWN);
    }
    String shaped =
        !sequences
            ? lookup.output()
            : edit.temporary("rows", TensorType.of(DataType.FLOAT32, shape));
    if (Collections.frequency(shape, TensorType.UNKNOWN) <= 1) {
      emit.reshapeInto(shaped, rows, shape);
    } else {
      emit.reshapeLikeInto(shaped, rows, lookup.ids(), extents, width);
    }
    if (sequences) {
      emit.copyLodInto(lookup.output(), shaped, lookup.ids());
    }
  }
}
