package scull.job.serve;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.Streams;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.function.LongConsumer;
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
import scull.serialization.checkpoint.RowSink;
import scull.serialization.checkpoint.SavedValue;
import scull.serialization.tensor.RowSorter;
import scull.serialization.tensor.TensorHeader;

/**
 * A variable of an exported model, with its value in the checkpoint.
 *
 * @param type as it is written
 */
record Stored(String name, TensorType type, SavedValue value, Origin origin, boolean mayLackRows) {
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
      DiagnosticType.error(
          "checkpoint-mismatch",
          "table \"%s\" has grown from %,d rows in the checkpoint to %,d in the job",
          "add the new rows first: scull run JOB --synthetic --steps 0 --load OLD --save NEW");
  static final DiagnosticType NOT_FINITE =
      DiagnosticType.error(
          "not-finite",
          "%s holds %s in the checkpoint",
          "its training diverged: export an earlier checkpoint");

  private static final int SORTING_BYTES = 8 << 20;

  static Stored of(Var var, SavedCheckpoint checkpoint) {
    TensorType declared = var.tensor().orElseThrow();
    SavedValue saved = checkpoint.value(var.name());
    SavedValue value =
        saved instanceof SavedValue.Sharded sharded && declared.rank() == 2
            ? sharded.withRows(declared.shape().get(0))
            : saved;
    TensorType found =
        value instanceof SavedValue.Sharded table
            ? TensorType.of(
                DataType.FLOAT32,
                declared.rank() == 2 ? Math.max(0, declared.shape().get(0)) : 0,
                table.layout().width())
            : ((SavedValue.Tensor) value).type();
    // Versions of Paddle differ on whether a scalar has rank 0 or 1.
    boolean isScalar = declared.elements().orElse(0) == 1 && found.elements().orElse(0) == 1;
    if (found.dataType() != declared.dataType()
        || !(isScalar || fits(found.shape(), declared.shape()))) {
      throw new UsageException(
          MISMATCH.with(var.name(), describe(found), checkpoint.folder(), describe(declared)));
    }
    return new Stored(
        var.name(),
        isScalar ? declared : found,
        value,
        Origin.LEARNT,
        checkpoint.gappy().contains(var.name()));
  }

  Stored from(Origin other) {
    return new Stored(name, type, value, other, mayLackRows);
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
    if (value instanceof SavedValue.Tensor tensor) {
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
   * Writes a line for each row: the key, a tab, and the values with spaces between. Counts them.
   */
  long writeVectors(OutputStream out, RowSink also, LongConsumer progress, Diagnostics diagnostics)
      throws IOException {
    ByteBuffer line = ByteBuffer.allocate(Math.multiplyExact(width() + 1, Row.LONGEST_NUMBER + 1));
    return readRows(
        row -> {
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

  @CanIgnoreReturnValue
  private long readRows(RowSink sink, LongConsumer progress, Diagnostics diagnostics)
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
    long declared = type.shape().get(0);
    if (!mayLackRows && tally.lastKey >= 0 && tally.lastKey < declared - 1) {
      throw new UsageException(GROWN.with(name, tally.lastKey + 1, declared));
    }
    return tally.rows;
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
