package scull.serialization.checkpoint;

import static com.google.common.base.Preconditions.checkState;

import com.google.common.collect.ImmutableList;
import com.google.common.io.CountingInputStream;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import scull.ir.DataType;
import scull.ir.TensorType;
import scull.serialization.tensor.TensorHeader;

/**
 * The value of one variable in a checkpoint. It is only ever streamed, so it may be of any size.
 */
public sealed interface SavedValue {
  /** The bytes that a reading goes through. */
  long size();

  /**
   * Reads it as a table of float32 rows.
   *
   * @param progress hears how many more bytes were read
   */
  void readRows(RowSink sink, LongConsumer progress) throws IOException;

  /**
   * A server's table: the rows that exist, in no order.
   *
   * @param untrained what the other keys hold, if that is not zeros
   * @param rows the keys below this get such a row
   */
  record Sharded(
      RowLayout layout,
      ImmutableList<SavedFile> shards,
      Optional<UntrainedRows> untrained,
      long rows)
      implements SavedValue {
    public Sharded(RowLayout layout, ImmutableList<SavedFile> shards) {
      this(layout, shards, Optional.empty(), 0);
    }

    public Sharded withRows(long declared) {
      return new Sharded(layout, shards, untrained, declared);
    }

    @Override
    public long size() {
      return shards.stream().mapToLong(SavedFile::size).sum();
    }

    @Override
    public void readRows(RowSink sink, LongConsumer progress) throws IOException {
      if (untrained.isPresent()) {
        untrained.get().complete(saved -> readShards(saved, progress), rows, layout, sink);
      } else {
        readShards(sink, progress);
      }
    }

    private void readShards(RowSink sink, LongConsumer progress) throws IOException {
      for (SavedFile shard : shards) {
        new ShardReader(shard, layout).read(sink, progress);
      }
    }
  }

  /** Paddle's file of one tensor. */
  record Tensor(SavedFile file, TensorType type) implements SavedValue {
    private static final int BUFFER_BYTES = 1 << 18;

    @SuppressWarnings("ArrayRecordComponent") // It lives for one call, and is never compared.
    private record Numbered(long key, float[] values) implements Row {}

    /** Reads the header, and checks that the file is as long as that says. */
    public static Tensor of(SavedFile file) {
      try (CountingInputStream in = new CountingInputStream(file.open(bytes -> {}))) {
        TensorType type =
            TensorHeader.read(in).orElseThrow(() -> file.damaged("is not a Paddle tensor file"));
        if (file.size() - in.getCount() != type.bytes().orElseThrow()) {
          throw file.damaged(
              "has another number of values than its shape, " + type.shape() + ", needs");
        }
        return new Tensor(file, type);
      } catch (IOException e) {
        throw file.unreadable(e);
      }
    }

    @Override
    public long size() {
      return file.size();
    }

    /**
     * Copies the values, without the header.
     *
     * @param inspector sees each block of whole values first
     */
    public void copyTo(OutputStream out, LongConsumer progress, Consumer<ByteBuffer> inspector)
        throws IOException {
      byte[] block = new byte[BUFFER_BYTES];
      try (InputStream in = openValues(progress)) {
        for (int count; (count = in.readNBytes(block, 0, block.length)) > 0; ) {
          inspector.accept(ByteBuffer.wrap(block, 0, count).order(ByteOrder.LITTLE_ENDIAN));
          out.write(block, 0, count);
        }
      }
    }

    @Override
    public void readRows(RowSink sink, LongConsumer progress) throws IOException {
      checkState(
          type.dataType() == DataType.FLOAT32 && type.rank() == 2 && type.shape().get(1) > 0);
      float[] row = new float[Math.toIntExact(type.shape().get(1))];
      byte[] bytes = new byte[row.length * Float.BYTES];
      ByteBuffer view = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
      try (InputStream in = openValues(progress)) {
        for (long key = 0; in.readNBytes(bytes, 0, bytes.length) == bytes.length; key++) {
          for (int column = 0; column < row.length; column++) {
            row[column] = view.getFloat(column * Float.BYTES);
          }
          sink.accept(new Numbered(key, row));
        }
      }
    }

    private InputStream openValues(LongConsumer progress) throws IOException {
      InputStream in = new BufferedInputStream(file.open(progress), BUFFER_BYTES);
      in.skipNBytes(file.size() - type.bytes().orElseThrow());
      return in;
    }
  }
}
