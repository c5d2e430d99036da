package scull.job.serve;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.Streams;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;
import java.util.function.Predicate;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.Var;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.Diagnostics;
import scull.ir.diagnostic.ScullException;
import scull.ir.diagnostic.UsageException;
import scull.ir.limit.Limit;
import scull.ir.spelling.Decimals;
import scull.serialization.checkpoint.Row;
import scull.serialization.checkpoint.RowLayout;
import scull.serialization.checkpoint.RowSink;
import scull.serialization.checkpoint.SavedValue;
import scull.serialization.tensor.RowSorter;
import scull.serialization.tensor.TensorHeader;

/**
 * A variable of an exported model, with its value in the checkpoint.
 *
 * @param type as it is written
 * @param newRows present for a table
 */
record Stored(
    String name,
    TensorType type,
    SavedValue value,
    Origin origin,
    boolean mayLackRows,
    Optional<NewRows> newRows) {
  /** It decides which values are a sign that training diverged. */
  enum Origin {
    LEARNT,
    /** A dense weight that is not trained. It may be infinite, as a mask is, but not NaN. */
    FROZEN,
    CONSTANT
  }

  static final DiagnosticType MISMATCH =
      DiagnosticType.error(
          "checkpoint-mismatch",
          "\"%s\" is %s in checkpoint %s, but %s in the job",
          "export a checkpoint of this model");
  static final DiagnosticType BEYOND_ROWS =
      DiagnosticType.error(
          "keys-beyond-rows",
          "table \"%s\" has the key %s, but is declared with %,d rows, so no tensor can hold it",
          "its keys are hashes: export with --lookups feeds, which writes a key-to-vector file");
  static final DiagnosticType GROWN =
      DiagnosticType.notice(
          "table-grown",
          "table \"%s\" has grown from %,d rows in the checkpoint to %,d in the job, so the new ones have first values",
          "a run may draw other numbers for them; to export those, load the checkpoint and save it first");
  static final DiagnosticType NOT_FINITE =
      DiagnosticType.error(
          "not-finite",
          "%s holds %s in the checkpoint",
          "its training diverged: export an earlier checkpoint");

  private static final int SORTING_BYTES = 8 << 20;

  static Stored of(Var var, Trained checkpoint) {
    TensorType declared = var.tensor().orElseThrow();
    SavedValue saved = checkpoint.value(var.name());
    Optional<NewRows> newRows = Optional.ofNullable(checkpoint.newRows().get(var.name()));
    boolean mayLackRows = checkpoint.gappy().contains(var.name());
    SavedValue value =
        saved instanceof SavedValue.Sharded sharded && declared.rank() == 2
            ? sized(sharded, declared.shape().get(0), newRows.filter(unused -> !mayLackRows))
            : saved;
    TensorType found =
        value instanceof SavedValue.Sharded table
            ? TensorType.of(
                DataType.FLOAT32,
                declared.rank() == 2 ? Math.max(0, declared.shape().get(0)) : 0,
                table.layout().width())
            : ((SavedValue.Tensor) value).type();
    boolean isGrown = newRows.isPresent() && hasGrown(found, declared);
    // Versions of Paddle differ on whether a scalar has rank 0 or 1.
    boolean isScalar = declared.elements().orElse(0) == 1 && found.elements().orElse(0) == 1;
    if (found.dataType() != declared.dataType()
        || !(isScalar || isGrown || fits(found.shape(), declared.shape()))) {
      throw new UsageException(
          MISMATCH.with(var.name(), describe(found), checkpoint.folder(), describe(declared)));
    }
    return new Stored(
        var.name(),
        isScalar || isGrown ? declared : found,
        value,
        Origin.LEARNT,
        mayLackRows,
        newRows);
  }

  /** The untrained rows reach as far as the job's, unless the job starts its new ones otherwise. */
  private static SavedValue sized(SavedValue.Sharded table, long rows, Optional<NewRows> newRows) {
    boolean continues =
        newRows.isEmpty() || table.untrained().filter(newRows.get()::areLike).isPresent();
    return table.withRows(continues ? rows : Math.min(rows, table.rows()));
  }

  private static boolean hasGrown(TensorType found, TensorType declared) {
    return found.dataType() == DataType.FLOAT32
        && found.rank() == 2
        && declared.rank() == 2
        && found.shape().get(1) > 0
        && found.shape().get(1).equals(declared.shape().get(1))
        && found.shape().get(0) < declared.shape().get(0);
  }

  /** Whether that is a table with rows like its own. */
  boolean isComparableWith(SavedValue other) {
    return other instanceof SavedValue.Tensor tensor
        ? tensor.type().dataType() == DataType.FLOAT32
            && tensor.type().rank() == 2
            && tensor.type().shape().get(1) == width()
        : ((SavedValue.Sharded) other).layout().width() == width();
  }

  Stored from(Origin other) {
    return new Stored(name, type, value, other, mayLackRows, newRows);
  }

  private static boolean fits(List<Long> found, List<Long> declared) {
    return found.size() == declared.size()
        && Streams.zip(
                found.stream(), declared.stream(), (is, should) -> should < 0 || should.equals(is))
            .allMatch(same -> same);
  }

  private static String describe(TensorType type) {
    return type.dataType().label() + type.shape();
  }

  /** The bytes of its values as a tensor. */
  long bytes() {
    return type.bytes().orElse(Long.MAX_VALUE / 16);
  }

  /** Writes it as Paddle's save op does. A row that no server had is zero, as a pull reads it. */
  void writeTensor(OutputStream out, Path scratch, LongConsumer progress, Diagnostics diagnostics)
      throws IOException {
    TensorHeader.write(type, out);
    if (value instanceof SavedValue.Tensor tensor && !hasGrown(tensor.type(), type)) {
      tensor.copyTo(
          out,
          progress,
          block ->
              Diverged.among(block, type.dataType(), this::hasDiverged)
                  .ifPresent(number -> refuse('"' + name + '"', number, diagnostics)));
      return;
    }
    long rows = type.shape().get(0);
    try (RowSorter sorter = new RowSorter(rows, width(), SORTING_BYTES, scratch)) {
      readRows(
          row -> {
            long key = row.key();
            if (key < 0 || key >= rows) {
              throw new ScullException(BEYOND_ROWS.with(name, Long.toUnsignedString(key), rows));
            }
            sorter.add(key, row.values());
          },
          progress,
          diagnostics);
      sorter.writeTo(out);
    }
  }

  /**
   * Writes a line for each wanted row: the key, a tab, and the values with spaces between. Counts
   * them.
   */
  long writeVectors(
      OutputStream out,
      RowSink also,
      Predicate<Row> isWanted,
      LongConsumer progress,
      Diagnostics diagnostics)
      throws IOException {
    ByteBuffer line = ByteBuffer.allocate(Math.multiplyExact(width() + 1, Row.LONGEST_NUMBER + 1));
    AtomicLong written = new AtomicLong();
    readRows(
        row -> {
          if (!isWanted.test(row)) {
            return;
          }
          written.incrementAndGet();
          line.clear().put(Long.toUnsignedString(row.key()).getBytes(UTF_8));
          for (int column = 0; column < row.values().length; column++) {
            row.putText(column, line.put((byte) (column == 0 ? '\t' : ' ')));
          }
          line.put((byte) '\n');
          out.write(line.array(), line.arrayOffset(), line.position());
          also.accept(row);
        },
        progress,
        diagnostics);
    return written.get();
  }

  long rows() {
    return type.shape().get(0);
  }

  /** It reads the table up to the first key that is not. */
  boolean hasKeysWithinRows() {
    class Beyond extends IOException {
      private static final long serialVersionUID = 1;
    }
    try {
      value.readRows(
          row -> {
            if (row.key() < 0 || row.key() >= rows()) {
              throw new Beyond();
            }
          },
          bytes -> {});
      return true;
    } catch (Beyond e) {
      return false;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  int width() {
    Limit.ROW_WIDTH.require(type.shape().get(1), '"' + name + '"');
    return type.shape().get(1).intValue();
  }

  private void readRows(RowSink sink, LongConsumer progress, Diagnostics diagnostics)
      throws IOException {
    class Tally implements RowSink {
      long rows;
      long lastKey;

      @Override
      public void accept(Row row) throws IOException {
        for (float each : row.values()) {
          if (hasDiverged(each)) {
            String key = Long.toUnsignedString(row.key());
            refuse("row " + key + " of \"" + name + '"', each, diagnostics);
          }
        }
        rows++;
        if (Long.compareUnsigned(row.key(), lastKey) > 0) {
          lastKey = row.key();
        }
        sink.accept(row);
      }
    }
    Tally tally = new Tally();
    value.readRows(tally, progress);
    long saved = tally.rows == 0 ? 0 : tally.lastKey + 1;
    if (!mayLackRows && newRows.isPresent() && tally.lastKey >= 0 && tally.lastKey < rows() - 1) {
      boolean counts = value instanceof SavedValue.Sharded table && table.layout().countsShows();
      newRows.get().give(saved, type, RowLayout.leadingColumns(counts) - 1, tally);
      diagnostics.report(GROWN.with(name, saved, rows()));
    }
  }

  private boolean hasDiverged(double number) {
    return switch (origin) {
      case LEARNT -> Diverged.is((float) number);
      case FROZEN -> Double.isNaN(number);
      case CONSTANT -> false;
    };
  }

  private static void refuse(String what, float number, Diagnostics diagnostics) {
    diagnostics.report(NOT_FINITE.with(what, Decimals.of(number)));
    diagnostics.throwIfErrors();
  }
}
