package scull.passes.rows;

import static scull.plan.facts.RowFormat.HEADER_KEY;
import static scull.plan.facts.RowFormat.SKIPPED_KEY;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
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
   * @param stored the rows as they were pulled
   * @param leading the column of marks, and any of last steps
   * @param parts the weights, and then the states that were asked for
   */
  record Block(String keys, String stored, List<String> leading, List<String> parts) {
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
    int mark = format.counting().storedColumns();
    int first = mark + format.leadingColumns();
    List<String> leading =
        IntStream.range(mark, first).mapToObj(at -> ops.slice(pulled.get(0), at, 1)).toList();
    String isChange =
        ops.indicator(
            ops.emit().apply(Binary.AT_LEAST, leading.get(0), ops.number(startsUnknown ? 0 : 1)));

    List<String> parts = new ArrayList<>();
    String starts = "";
    if (start.isZero()) {
      parts.add(part(pulled.get(0), 0));
    } else {
      starts =
          start.isRandom()
              ? ops.times(drawn(keys, marks(pulled.get(1))), isChange)
              : ops.affine(isChange, start.center(), 0);
      parts.add(
          ops.plus(
              part(pulled.get(0), 0), decays ? ops.times(starts, part(pulled.get(1), 0)) : starts));
    }
    for (RowFormat.State state : states) {
      int number = 1 + format.state().indexOf(state);
      String part = part(pulled.get(0), number);
      if (state.initial() != 0) {
        part = ops.plus(part, ops.affine(isChange, state.initial(), 0));
      }
      // Decay gives even an untrained row a velocity.
      if (decays && state.slot().equals(OptimizerState.VELOCITY)) {
        part = ops.plus(part, ops.times(starts, part(pulled.get(1), number)));
      }
      parts.add(part);
    }
    return new Block(keys, pulled.get(0), leading, parts);
  }

  /** What lookups give for a block with these weights. */
  String visible(Block block, String weights) {
    Counting counting = format().counting();
    String admitted = counting.admits() ? ops.times(weights, isMarked(block)) : weights;
    if (!counting.asColumns()) {
      return admitted;
    }
    List<String> columns = new ArrayList<>(List.of(ops.slice(block.stored(), 0, Counting.COLUMNS)));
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
    return ops.slice(stored, format().counting().storedColumns(), 1);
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

  /** The weights are part 0, and the format's states follow. */
  private String part(String stored, int number) {
    int single = format().counting().storedColumns() + format().leadingColumns();
    return ops.slice(stored, single + number * table.width(), table.width());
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
