package scull.serialization.checkpoint;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.nio.ByteBuffer;
import scull.ir.spelling.Decimals;

/** One row of a table, as a lookup gives it. */
public interface Row {
  /** The most bytes that a number takes as text. */
  int LONGEST_NUMBER = 64;

  /** Unsigned. */
  long key();

  float[] values();

  /** Puts one value as decimal text, which reads back as the same float. */
  default void putText(int column, ByteBuffer into) {
    into.put(Decimals.of(values()[column]).getBytes(US_ASCII));
  }
}
