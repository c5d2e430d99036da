package scull.serialization.checkpoint;

import static com.google.common.base.Preconditions.checkState;

import com.google.common.collect.ImmutableList;
import com.google.common.io.CountingInputStream;
import com.google.common.primitives.ImmutableLongArray;
import com.google.common.primitives.Longs;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.stream.Stream;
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
   * What one delta says of a server's table.
   *
   * @param shards have the rows that are new or differ
   * @param removed the keys that are gone
   */
  record Changes(ImmutableList<SavedFile> shards, Tensor removed) {}

  /** What one delta says of a tensor: the numbers of some rows, and their new values. */
  record Patch(Tensor rows, Tensor values) {}

  /**
   * A server's table: the rows that exist, in no order.
   *
   * @param changes the latest first
   * @param untrained what the other keys hold, if that is not zeros
   * @param rows the keys below this get such a row
   */
  record Sharded(
      RowLayout layout,
      ImmutableList<SavedFile> shards,
      ImmutableList<Changes> changes,
      Optional<UntrainedRows> untrained,
      long rows)
      implements SavedValue {
    public Sharded(RowLayout layout, ImmutableList<SavedFile> shards) {
      this(layout, shards, ImmutableList.of(), Optional.empty(), 0);
    }

    public Sharded withRows(long declared) {
      return new Sharded(layout, shards, changes, untrained, declared);
    }

    public Sharded with(Changes later, Optional<UntrainedRows> others, long declared) {
      ImmutableList<Changes> all =
          ImmutableList.<Changes>builder().add(later).addAll(changes).build();
      return new Sharded(layout, shards, all, others, declared);
    }

    @Override
    public long size() {
      return Stream.concat(shards.stream(), changes.stream().flatMap(it -> it.shards().stream()))
          .mapToLong(SavedFile::size)
          .sum();
    }

    @Override
    public void readRows(RowSink sink, LongConsumer progress) throws IOException {
      if (untrained.isPresent()) {
        untrained.get().complete(saved -> readShards(saved, progress), rows, layout, sink);
      } else {
        readShards(sink, progress);
      }
    }

    /** Each row's latest line. Only the keys of the changes are held in memory. */
    private void readShards(RowSink sink, LongConsumer progress) throws IOException {
      long[] settled = {};
      for (Changes delta : changes) {
        ImmutableLongArray.Builder keys = ImmutableLongArray.builder();
        RowSink noting =
            row -> {
              keys.add(row.key());
              sink.accept(row);
            };
        readOthers(delta.shards(), settled, noting, progress);
        settled = Longs.concat(settled, keys.addAll(delta.removed().longs()).build().toArray());
        Arrays.sort(settled);
      }
      readOthers(shards, settled, sink, progress);
    }

    private void readOthers(
        List<SavedFile> files, long[] settled, RowSink sink, LongConsumer progress)
        throws IOException {
      RowSink others =
          row -> {
            if (Arrays.binarySearch(settled, row.key()) < 0) {
              sink.accept(row);
            }
          };
      for (SavedFile shard : files) {
        new ShardReader(shard, layout).read(others, progress);
      }
    }
  }

  /**
   * Paddle's file of one tensor.
   *
   * @param patches the earliest first
   */
  record Tensor(SavedFile file, TensorType type, ImmutableList<Patch> patches)
      implements SavedValue {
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
        return new Tensor(file, type, ImmutableList.of());
      } catch (IOException e) {
        throw file.unreadable(e);
      }
    }

    public Tensor with(Tensor rows, Tensor values) {
      List<Long> shape = values.type.shape();
      boolean fits =
          values.type.dataType() == type.dataType()
              && type.rank() > 1
              && shape.size() == type.rank()
              && rows.type.shape().equals(shape.subList(0, 1))
              && shape.subList(1, shape.size()).equals(type.shape().subList(1, shape.size()));
      if (!fits) {
        throw values.file.damaged("does not have the shape of the rows that it changes");
      }
      Patch patch = new Patch(rows, values);
      return new Tensor(
          file, type, ImmutableList.<Patch>builder().addAll(patches).add(patch).build());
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
      for (Patch patch : patches) {
        ImmutableLongArray rows = patch.rows().longs();
        long count = type.shape().get(0);
        for (int at = 0; at < rows.length(); at++) {
          if (rows.get(at) <= (at == 0 ? -1 : rows.get(at - 1)) || rows.get(at) >= count) {
            throw patch.rows().file.damaged("does not list rows of the tensor, in their order");
          }
        }
        long rowBytes = type.bytes().orElseThrow() / Math.max(1, count);
        if (rowBytes > 0) {
          in = new PatchedValues(in, rows, patch.values().openValues(bytes -> {}), rowBytes);
        }
      }
      return in;
    }

    private ImmutableLongArray longs() throws IOException {
      if (type.dataType() != DataType.INT64) {
        throw file.damaged("does not hold whole numbers of 64 bits");
      }
      ImmutableLongArray.Builder numbers = ImmutableLongArray.builder();
      copyTo(
          OutputStream.nullOutputStream(),
          bytes -> {},
          block -> {
            while (block.hasRemaining()) {
              numbers.add(block.getLong());
            }
          });
      return numbers.build();
    }
  }
}
