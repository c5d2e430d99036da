package scull.passes.push;

import static scull.ir.TensorType.UNKNOWN;

import java.util.Collections;
import java.util.List;
import java.util.Optional;
import scull.ir.DataType;
import scull.ir.Op;
import scull.ir.OpRole;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.analysis.Dataflow;
import scull.ir.edit.Edit;
import scull.ir.edit.Emitter;
import scull.ir.op.RemoteOps;
import scull.ir.op.Slots;
import scull.plan.ProgramPlan;
import scull.plan.SparseTable;
import scull.plan.model.TableGradient;

/**
 * Lets the ops that clip or decay a remote table's gradient work without the table.
 *
 * <p>The gradient becomes a plain matrix with one row for each distinct id of the batch. Norms,
 * clipping and scaling give the same values on that as on the sparse rows. Decay reads the same
 * ids' weights in place of the table.
 */
record BatchRows(ProgramPlan plan, SparseTable table, Dataflow flow, Edit edit) {
  /**
   * @param ids the column of those that the rows of the processed gradient belong to
   * @param counts a column of shows and one of clicks, if the table's rows hold their state
   */
  record Merged(String ids, Optional<RemoteOps.Counts> counts) {}

  Merged rewrite(TableGradient gradient, List<Integer> processing, List<Part> parts) {
    String allIds = plan.names().batchIds(table.name());
    String allRows = plan.names().batchRows(table.name());
    TensorType matrix = TensorType.of(DataType.FLOAT32, UNKNOWN, table.width());
    edit.declare(Var.of(allIds, TensorType.of(DataType.INT64, UNKNOWN, 1)));
    edit.declare(Var.of(allRows, matrix));
    Emitter gather = edit.emitter(OpRole.BACKWARD);
    gather.concatInto(
        allIds, parts.stream().map(part -> gather.withoutLod(part.idColumn(gather))).toList());
    gather.concatInto(allRows, parts.stream().map(part -> rowsOf(part, gather)).toList());
    edit.insertAfter(Collections.max(gradient.parts()), gather.take());

    Emitter merge = edit.emitter(OpRole.OPTIMIZE);
    Emitter.Distinct distinct = merge.distinct(merge.reshape(allIds, UNKNOWN));
    String ids = merge.reshape(distinct.values(), UNKNOWN, 1);
    Dataflow.Definition total = gradient.total().orElseThrow();
    edit.declare(Var.of(total.name(), matrix));
    merge.sumRowsInto(total.name(), allRows, distinct);
    Optional<RemoteOps.Counts> counts =
        table.format().map(format -> counts(total.name(), allIds, distinct, merge));
    edit.insertAfter(total.writer(), merge.take());

    for (int index : processing) {
      Op op = flow.op(index);
      if (flow.reads(index).contains(table.name())) {
        String weights = edit.temporary("weights", matrix);
        merge.add(RemoteOps.pull(table.id(), table.name(), List.of(ids), List.of(weights)));
        op = op.renameInputs(name -> name.equals(table.name()) ? weights : name);
      }
      if (TableGradient.CONVERSIONS.contains(op.type())) {
        merge.copyInto(op.output(Slots.OUT).get(0), op.input(Slots.X).get(0));
      } else {
        merge.add(op);
      }
      edit.replace(index, merge.take());
      flow.writes(index).stream()
          .filter(
              name ->
                  edit.var(name).isSparse()
                      || edit.tensor(name)
                          .shape()
                          .equals(List.of(table.rows(), (long) table.width())))
          .forEach(name -> edit.declare(Var.of(name, matrix)));
    }
    return new Merged(ids, counts);
  }

  /** They are taken before clipping, which would shrink those in the gradient of cvm. */
  private RemoteOps.Counts counts(
      String gradient, String allIds, Emitter.Distinct distinct, Emitter emit) {
    if (table.countsShows()) {
      List<String> columns = emit.splitColumns(gradient, List.of(1, 1, table.width() - 2));
      return new RemoteOps.Counts(columns.get(0), columns.get(1));
    }
    String shows = edit.temporary("shows", TensorType.of(DataType.FLOAT32, UNKNOWN, 1));
    emit.sumRowsInto(shows, emit.filled(allIds, DataType.FLOAT32, 1, 1), distinct);
    return new RemoteOps.Counts(shows, emit.filled(shows, DataType.FLOAT32, 1, 0));
  }

  private String rowsOf(Part part, Emitter emit) {
    return part.counted(
        emit.withoutLod(emit.reshape(part.gradient(), UNKNOWN, table.width())), emit);
  }
}
