package scull.job.serve;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import com.google.common.io.ByteSource;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Optional;
import java.util.Set;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.ir.analysis.Dataflow;
import scull.ir.diagnostic.DiagnosticType;
import scull.ir.diagnostic.UsageException;
import scull.ir.op.RowStart;
import scull.job.manifest.StoredJob;
import scull.job.runtime.GivenValues;
import scull.serialization.checkpoint.Row;
import scull.serialization.checkpoint.RowSink;
import scull.serialization.checkpoint.UntrainedRows;
import scull.serialization.tensor.TensorHeader;

/**
 * What the rows hold that a table has gained since its checkpoint.
 *
 * @param given the tensor file of the values that the model brought
 * @param start otherwise, the distribution of its initializer
 */
record NewRows(String table, Optional<ByteSource> given, Optional<RowStart> start) {
  static final DiagnosticType UNKNOWN =
      DiagnosticType.error(
          "checkpoint-mismatch",
          "table \"%s\" has grown from %,d rows in the checkpoint to %,d in the job, and only Paddle can run its initializer",
          "add the new rows first: scull run JOB --synthetic --steps 0 --load OLD --save NEW");

  @SuppressWarnings("ArrayRecordComponent") // It lives for one call, and is never compared.
  private record Fresh(long key, float[] values) implements Row {}

  static ImmutableMap<String, NewRows> of(StoredJob job, JobInput input, Set<String> tables) {
    ImmutableMap<String, ByteSource> given =
        GivenValues.read(job.folder().resolve(job.manifest().input(input.index()))).files();
    Dataflow startup = Dataflow.of(input.source().startup());
    return Maps.toMap(
        tables,
        name ->
            new NewRows(
                name,
                Optional.ofNullable(given.get(name)),
                Optional.of(startup.writers(name))
                    .filter(writers -> writers.size() == 1)
                    .flatMap(writers -> RowStart.of(startup.op(writers.iterator().next())))));
  }

  /** Whether they start as the checkpoint's own untrained rows do. */
  boolean areLike(UntrainedRows untrained) {
    return given.isEmpty() && start.equals(Optional.of(untrained.start()));
  }

  /**
   * @param counts how many of a row's first columns count shows and clicks
   */
  void give(long first, TensorType type, int counts, RowSink sink) throws IOException {
    long rows = type.shape().get(0);
    float[] values = new float[Math.toIntExact(type.shape().get(1))];
    if (given.isPresent()) {
      copy(first, rows, values, counts, sink);
      return;
    }
    RowStart drawn = start.orElseThrow(() -> new UsageException(UNKNOWN.with(table, first, rows)));
    for (long key = first; key < rows; key++) {
      for (int column = counts; column < values.length; column++) {
        values[column] = (float) drawn.value(key, table.hashCode(), column);
      }
      sink.accept(new Fresh(key, values));
    }
  }

  private void copy(long first, long rows, float[] values, int counts, RowSink sink)
      throws IOException {
    byte[] bytes = new byte[values.length * Float.BYTES];
    ByteBuffer row = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    TensorType expected = TensorType.of(DataType.FLOAT32, rows, values.length);
    try (InputStream in = given.orElseThrow().openBufferedStream()) {
      boolean fits = TensorHeader.read(in).equals(Optional.of(expected));
      for (long key = 0; key < rows; key++) {
        if (!fits || in.readNBytes(bytes, 0, bytes.length) < bytes.length) {
          throw GivenValues.damaged(table);
        }
        if (key >= first) {
          for (int column = counts; column < values.length; column++) {
            values[column] = row.getFloat(column * Float.BYTES);
          }
          sink.accept(new Fresh(key, values));
        }
      }
    }
  }
}
