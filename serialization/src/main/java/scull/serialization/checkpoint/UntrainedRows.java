package scull.serialization.checkpoint;

import java.io.IOException;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;
import scull.ir.op.RowStart;

/**
 * The rows of a bounded table that a checkpoint leaves out, because they follow from their keys.
 *
 * @param share how much of its start such a row still holds, after weight decay
 */
public record UntrainedRows(RowStart start, long seed, double share) {
  private static final int KEYS_PER_PAGE = 1 << 24;

  /** Gives saved rows to a sink. */
  interface Saved {
    void read(RowSink sink) throws IOException;
  }

  @SuppressWarnings("ArrayRecordComponent") // It lives for one call, and is never compared.
  private record Started(long key, float[] values) implements Row {}

  /** Gives the saved rows, and then one for each other key below {@code rows}. */
  void complete(Saved saved, long rows, RowLayout layout, RowSink sink) throws IOException {
    Map<Long, BitSet> seen = new HashMap<>();
    saved.read(
        row -> {
          if (row.key() >= 0 && row.key() < rows) {
            page(seen, row.key()).set((int) (row.key() % KEYS_PER_PAGE));
          }
          sink.accept(row);
        });
    float[] values = new float[layout.width()];
    int counts = RowLayout.leadingColumns(layout.countsShows()) - 1;
    for (long key = 0; key < rows; key++) {
      if (!page(seen, key).get((int) (key % KEYS_PER_PAGE))) {
        for (int column = counts; column < values.length; column++) {
          values[column] = (float) (share * start.value(key, seed, column));
        }
        sink.accept(new Started(key, values));
      }
    }
  }

  private static BitSet page(Map<Long, BitSet> seen, long key) {
    return seen.computeIfAbsent(key / KEYS_PER_PAGE, unused -> new BitSet());
  }
}
