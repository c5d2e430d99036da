package scull.serialization.checkpoint;

import java.io.IOException;

/** Receives the rows of a table, as a lookup gives them. */
@FunctionalInterface
public interface RowSink {
  /**
   * @param key unsigned
   * @param values are overwritten by the next row
   */
  void accept(long key, float[] values) throws IOException;
}
