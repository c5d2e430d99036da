package scull.passes.rows;

import static scull.plan.facts.RowFormat.HEADER_KEY;
import static scull.plan.facts.RowFormat.SKIPPED_KEY;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import scull.ir.DataType;
import scull.ir.edit.Emitter.Binary;
import scull.ir.op.OptimizerState;
import scull.ir.op.Pull;
import scull.ir.op.RemoteOps;
import scull.ir.op.RowStart;
import scull.plan.SparseTable;
import scull.plan.facts.Counting;
import scull.plan.facts.RowFormat;
import scull.plan.facts.RowFormat.CatchUp;

/** Pulls rows in their {@link RowFormat}, and adds their starts to them. */
record StoredRows(SparseTable table, Matrices ops) {
  /**
   * The rows of some keys, as their last update left them.
   *
   * @param counts the columns of shows and clicks, if they travel
   * @param leading the column of marks, and any of last steps
   * @param parts the weights, and then the states that were asked for
   */
  record Block(String keys, List<String> counts, List<String> leading, List<String> parts) {
    String marks() {
      return leading.get(0);
    }

    String lastSteps() {
      return leading.get(1);
    }
  }

  RowFormat format() {
    return table.format().orElseThrow();
  }

  /**
   * @param states those of the format that are needed
   * @param startsUnknown whether a key without a row gets its start; otherwise it reads as zeros
   */
  Block read(String keys, List<RowFormat.State> states, boolean startsUnknown) {
    RowFormat format = format();
    RowStart start = format.start();
    boolean decays = format.catchUp() != CatchUp.NONE && !start.isZero();
    List<String> pulled =
        pull(start.isRandom() || decays ? List.of(keys, ops.key(HEADER_KEY)) : List.of(keys));
    List<String> stored = split(pulled.get(0));
    List<String> header = pulled.size() > 1 ? split(pulled.get(1)) : List.of();
    int mark = format.counting().storedColumns();
    int first = mark + format.leadingColumns();
    String isChange =
        ops.indicator(
            ops.emit().apply(Binary.AT_LEAST, stored.get(mark), ops.number(startsUnknown ? 0 : 1)));

    List<String> parts = new ArrayList<>();
    String starts = "";
    if (start.isZero()) {
      parts.add(stored.get(first));
    } else {
      starts =
          start.isRandom()
              ? ops.times(drawn(keys, header.get(mark)), isChange)
              : ops.affine(isChange, start.center(), 0);
      parts.add(
          ops.plus(stored.get(first), decays ? ops.times(starts, header.get(first)) : starts));
    }
    for (RowFormat.State state : states) {
      int column = first + 1 + format.state().indexOf(state);
      String part = stored.get(column);
      if (state.initial() != 0) {
        part = ops.plus(part, ops.affine(isChange, state.initial(), 0));
      }
      // Decay gives even an untrained row a velocity.
      if (decays && state.slot().equals(OptimizerState.VELOCITY)) {
        part = ops.plus(part, ops.times(starts, header.get(column)));
      }
      parts.add(part);
    }
    return new Block(keys, stored.subList(0, mark), stored.subList(mark, first), parts);
  }

  /** What lookups give for a block with these weights. */
  String visible(Block block, String weights) {
    Counting counting = format().counting();
    String admitted = counting.admits() ? ops.times(weights, isMarked(block)) : weights;
    if (!counting.asColumns()) {
      return admitted;
    }
    List<String> columns = new ArrayList<>(block.counts());
    columns.add(
        ops.columns(admitted, List.of(Counting.COLUMNS, table.width() - Counting.COLUMNS)).get(1));
    return ops.sideBySide(columns);
  }

  /** 1 for each key that has a mark, and 0 for the others. */
  String isMarked(Block block) {
    return ops.affine(ops.indicator(ops.equal(block.marks(), ops.number(0))), -1, 1);
  }

  /** Those of rows that were pulled. */
  String marks(String stored) {
    int counts = format().counting().storedColumns();
    List<Integer> widths = new ArrayList<>(Collections.nCopies(counts + 1, 1));
    widths.add(table.storedWidth() - widths.size());
    return ops.columns(stored, widths).get(counts);
  }

  /** A pull reads nothing of its table's variable but the width. */
  List<String> pull(List<String> keys) {
    List<String> rows =
        keys.stream()
            .map(each -> ops.edit().temporary("stored", Matrices.floats(table.storedWidth())))
            .toList();
    String width = ops.emit().constant(DataType.FLOAT32, 0, 1, table.storedWidth());
    ops.emit().add(Pull.withPadding(RemoteOps.pull(table.id(), width, keys, rows), SKIPPED_KEY));
    return rows;
  }

  private List<String> split(String stored) {
    int single = format().counting().storedColumns() + format().leadingColumns();
    List<Integer> widths = new ArrayList<>(Collections.nCopies(single, 1));
    widths.addAll(Collections.nCopies(1 + format().state().size(), table.width()));
    return ops.columns(stored, widths);
  }

  /** {@link RowStart#value} as ops. */
  private String drawn(String keys, String seed) {
    RowStart start = format().start();
    String seeds = ops.repeated(ops.emit().cast(seed, DataType.INT64), keys);
    String places =
        ops.affine(
            ops.places(ops.sideBySide(List.of(keys, seeds)), table.width()),
            2.0 / RowStart.PLACES,
            1.0 / RowStart.PLACES - 1);
    if (start.kind() == RowStart.Kind.UNIFORM) {
      return ops.affine(places, start.spread(), start.center());
    }
    String within = start.reach() == 1 ? places : ops.affine(places, start.reach(), 0);
    return ops.affine(ops.inverseErf(within), start.spread() * Math.sqrt(2), start.center());
  }
}
