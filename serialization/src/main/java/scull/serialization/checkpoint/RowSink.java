package scull.serialization.checkpoint;

import java.io.IOException;

/** Receives the rows of a table. */
@FunctionalInterface
public interface RowSink {
  /** The row holds only until this returns. */
  void accept(Row row) throws IOException;
}
